// The grid's columns: clusters, in groups.

import { members } from "./runs.js";
import { byName } from "./words.js";

export const BY_INVENTORY = "(inventory)";
const MOST_SHOWN_EXPANDED = 60;

/** Labels and properties, as `spread` and `plan --without` take either. */
export function groupingKeys(clusters) {
  const keys = new Set();
  for (const cluster of clusters) for (const key of cluster.traits.keys()) keys.add(key);
  return [BY_INVENTORY, ...[...keys].sort(byName)];
}

export const usualKey = (keys) => keys.find((key) => /(^|[/.])region$/.test(key)) ?? BY_INVENTORY;

export const valueOf = (cluster, key) => (key === BY_INVENTORY ? cluster.namespace : cluster.traits.get(key));

export class Columns {
  /** Each has a group, and a cluster unless it sums the group up. */
  all = [];
  groups = [];
  #groupOf = new Map();
  #tallies = new WeakMap();

  constructor(shown, key, { fold, open, shut }) {
    const usually = fold ? fold === "none" : shown.length <= MOST_SHOWN_EXPANDED;
    const alike = Map.groupBy(shown, (each) => valueOf(each, key));
    const values = [...alike.keys()].sort(byName); // undefined comes last
    for (const value of values) {
      const clusters = alike.get(value);
      const group = {
        id: value === undefined ? `!${key}` : `${key}=${value}`,
        name: value === undefined ? `no ${key}` : value || "(empty)",
        clusters,
        faulty: clusters.filter((each) => each.fault).length,
        unprobed: clusters.filter((each) => each.unprobed).length,
        tainted: clusters.filter((each) => each.taints.length).length,
        fullest: clusters.reduce((most, { fullest }) => (!fullest || most?.share >= fullest.share ? most : fullest), null),
        first: this.all.length,
      };
      group.expanded = open.includes(group.id) || (usually && !shut.includes(group.id));
      this.groups.push(group);
      this.all.push({ key: group.id, group });
      for (const cluster of clusters) {
        this.#groupOf.set(cluster.number, group);
        if (group.expanded) this.all.push({ key: cluster.key, group, cluster });
      }
    }
  }

  /** How many clusters of a set are in the group. A set is counted when it first comes into sight. */
  count(runs, group) {
    if (!this.#tallies.has(runs)) {
      const tally = new Map();
      for (const number of members(runs)) {
        const found = this.#groupOf.get(number);
        tally.set(found, (tally.get(found) ?? 0) + 1);
      }
      this.#tallies.set(runs, tally);
    }
    return this.#tallies.get(runs).get(group) ?? 0;
  }
}
