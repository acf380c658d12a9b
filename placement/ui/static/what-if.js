// The clusters that are switched off, and what the engine says would follow.

import { chosen, go } from "./address.js";
import { valueOf } from "./arrange.js";
import { Question } from "./question.js";
import { has } from "./runs.js";

export class WhatIf {
  /** The keys of those that exist. */
  off = new Set();
  #fleet;

  constructor(fleet, onChange) {
    this.#fleet = fleet;
    this.question = new Question(onChange, 1000);
  }

  get #existing() {
    return this.#fleet.tenant ? [] : this.#fleet.clusters.sorted.filter(({ deleted }) => !deleted);
  }

  refresh(revision) {
    const named = new Set(chosen.off);
    const groups = chosen.off.filter((each) => each.includes("=")).map((each) => each.split(/=(.*)/s));
    const isOff = (each) => named.has(each.key) || groups.some(([key, value]) => valueOf(each, key) === value);
    this.off = new Set(named.size ? this.#existing.filter(isOff).map(({ key }) => key) : []);
    const body = JSON.stringify({ trouble: chosen.trouble, clusters: [...this.off] });
    this.question.ask(this.off.size ? { url: "api/what-if", body } : undefined, revision);
  }

  /** Switches them all off, or on if they all are off. A whole group goes into the address as one word. */
  toggle(clusters, groupingKey) {
    const off = new Set(this.off);
    const allOff = this.stateOf(clusters) === "off";
    for (const { key } of clusters) off[allOff ? "delete" : "add"](key);
    const words = [...Map.groupBy(this.#existing, (each) => valueOf(each, groupingKey))].flatMap(([value, alike]) => {
      const keys = alike.map(({ key }) => key).filter((key) => off.has(key));
      return value !== undefined && keys.length > 1 && keys.length === alike.length ? `${groupingKey}=${value}` : keys;
    });
    go({ off: words });
  }

  stateOf(clusters) {
    const off = this.off.size && clusters.filter(({ key }) => this.off.has(key)).length;
    return off === 0 ? "on" : off === clusters.filter(({ deleted }) => !deleted).length ? "off" : "partly off";
  }

  outcome(placement) {
    return this.question.answer?.placements[placement.key];
  }

  move(placement, cluster) {
    return this.outcome(placement)?.moves.find(({ clusters }) => has(clusters, cluster.number));
  }
}

export const CHANGES = {
  join: { look: "join", sign: "+", phrase: "would join" },
  leave: { look: "leave", sign: "−", phrase: "would leave" },
  held: { look: "held would", sign: "‖", phrase: "would be held" },
  scale: { look: "scale", sign: "→", phrase: "would change its share" },
  regroup: { look: "scale", sign: "→", phrase: "would change its wave" },
  stay: { look: "leave", sign: "!", phrase: "would stay" },
};
