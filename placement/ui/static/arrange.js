// Which Placements and clusters are shown, in which groups.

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

export function shownPlacements(fleet, whatIf, { placements: filter, attention }) {
  const words = wordsOf(filter);
  const needsAttention = (each) => !each.current || (!each.suspended && (!each.ready || each.held)) || whatIf.outcome(each);
  return fleet.placements.sorted.filter(
    (each) =>
      (!attention || needsAttention(each)) &&
      words.every((word) => `${each.key} ${each.reason}`.toLowerCase().includes(word)),
  );
}

export class Columns {
  /** Each has a group, and a cluster unless it sums the group up. */
  all = [];
  groups = [];
  #groupOf = new Map();
  #tallies = new WeakMap();

  constructor(fleet, { clusters: filter, group: key, expanded, allExpanded }) {
    const words = wordsOf(filter);
    const shown = fleet.clusters.sorted.filter((cluster) => words.every((word) => matches(cluster, word)));
    const alike = Map.groupBy(shown, (each) => (key === BY_INVENTORY ? each.namespace : each.traits.get(key)));
    const values = [...alike.keys()].sort(byName); // undefined comes last
    for (const value of values) {
      const clusters = alike.get(value);
      const group = {
        id: JSON.stringify([key, value]),
        name: value === undefined ? `no ${key}` : value || "(empty)",
        clusters,
        faulty: clusters.filter((each) => each.fault).length,
        unprobed: clusters.filter((each) => each.unprobed).length,
        tainted: clusters.filter((each) => each.taints.length).length,
        fullest: clusters.reduce((most, { fullest }) => (!fullest || most?.share >= fullest.share ? most : fullest), null),
        first: this.all.length,
      };
      group.expanded = expanded.get(group.id) ?? allExpanded ?? shown.length <= MOST_SHOWN_EXPANDED;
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

const wordsOf = (filter) => filter.toLowerCase().split(/[\s,]+/).filter(Boolean);

function matches(cluster, word) {
  const [, key, negated, value] = word.match(/^([^!=]+)(!?)==?(.*)$/) ?? [];
  if (key) {
    const found = [...cluster.traits].some(([name, it]) => name.toLowerCase() === key && it.toLowerCase() === value);
    return found !== Boolean(negated);
  }
  const taints = cluster.taints.length ? ["tainted", ...cluster.taints] : [];
  return [cluster.key, cluster.fault, ...taints, ...cluster.traits.values()].join(" ").toLowerCase().includes(word);
}
