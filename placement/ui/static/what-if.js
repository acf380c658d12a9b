// The clusters that are switched off, and what the engine says would follow.

import { Question } from "./question.js";
import { has } from "./runs.js";

export class WhatIf {
  off = new Set();
  #subject;

  constructor(onChange) {
    this.question = new Question(onChange, 2000);
  }

  /** Switches them all off, or on if they all are off. */
  toggle(clusters) {
    const allOff = this.countOff(clusters) === clusters.length;
    for (const { key } of clusters) {
      if (allOff) this.off.delete(key);
      else this.off.add(key);
    }
    this.#subject = this.off.size ? { url: "api/what-if", body: JSON.stringify({ without: [...this.off] }) } : undefined;
  }

  reset() {
    this.off.clear();
    this.#subject = undefined;
  }

  refresh(revision) {
    this.question.ask(this.#subject, revision);
  }

  countOff(clusters) {
    return this.off.size && clusters.filter(({ key }) => this.off.has(key)).length;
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
  held: { look: "held", sign: "‖", phrase: "would be held" },
  scale: { look: "scale", sign: "→", phrase: "would change its share" },
  regroup: { look: "scale", sign: "→", phrase: "would change its wave" },
  stay: { look: "ill", sign: "!", phrase: "would stay" },
};
