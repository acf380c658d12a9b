// What the two filters mean. Every word must match, and `not` turns the next one round.

import { has } from "./runs.js";

const PLACEMENTS = {
  states: {
    ready: ({ ready, current }) => ready && current,
    held: ({ holds }) => holds.length,
    failover: ({ failovers }) => failovers.length,
    suspended: ({ suspended }) => suspended,
    terminating: ({ terminating }) => terminating,
    degraded: ({ workload }) => workload.Degraded,
  },
  traits: () => [],
  texts: ({ key, reason, holds }) => [key, reason, ...holds.map(({ gate = "" }) => gate)],
};

const CLUSTERS = {
  states: {
    healthy: ({ health }) => health === "healthy",
    unhealthy: ({ fault }) => fault,
    tainted: ({ taints }) => taints.length,
    drained: ({ taints }) => taints.some((it) => it.startsWith("placement.multicluster.dev/drain:")),
    cordoned: ({ taints }) => taints.some((it) => it.startsWith("placement.multicluster.dev/cordon:")),
    deleted: ({ deleted }) => deleted,
    terminating: ({ terminating }) => terminating,
  },
  traits: ({ traits }) => [...traits],
  texts: ({ key, illness = "", version = "", taints, traits }) => [key, illness, version, ...taints, ...traits.values()],
};

export const namesOnly = ({ tenant }) => tenant && "You may not read ClusterProfiles, so only names can match.";

export function matchingPlacements(fleet, filter) {
  const on = (name) => {
    const clusters = fleet.clusters.sorted.filter((each) => isNamed(each, name));
    return ({ selected }) => clusters.some(({ number }) => has(selected, number));
  };
  return matching(fleet.placements.sorted, filter, PLACEMENTS, new Map([["on", on]]));
}

export function matchingClusters(fleet, filter) {
  const selectedBy = (name) => {
    const placements = fleet.placements.sorted.filter((each) => isNamed(each, name));
    return ({ number }) => placements.some(({ selected }) => has(selected, number));
  };
  return matching(fleet.clusters.sorted, filter, CLUSTERS, new Map([["selected-by", selectedBy]]));
}

export const wordsOf = (filter) =>
  (filter.toLowerCase().match(/(?:"[^"]*"?|[^\s,"])+/g) ?? []).map((word) => word.replaceAll('"', ""));

const isNamed = ({ key, name }, text) => text === key || text === name;

function matching(all, filter, kind, relations) {
  const words = wordsOf(filter);
  let shown = all;
  while (words.length) {
    const negated = words[0] === "not" && words.length > 1 && Boolean(words.shift());
    const test = nextTest(words, all, kind, relations);
    shown = shown.filter((each) => Boolean(test(each)) !== negated);
  }
  return shown;
}

/** Takes the words that it uses. */
function nextTest(words, all, kind, relations) {
  const word = words.shift();
  if (Object.hasOwn(kind.states, word)) return kind.states[word];
  const [, key, unequal, value] = word.match(/^([^!=]+)(!?)==?(.*)$/) ?? [];
  if (key) {
    const equal = relations.get(key)?.(value) ?? equality(key, value, words, all, kind);
    return (each) => equal(each) !== Boolean(unequal);
  }
  const texts = (each) => kind.texts(each).map((text) => text.toLowerCase());
  const escaped = word.replace(/[^a-z0-9]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
  // A whole word is meant if anything has it: eu-west-1 is not eu-west-10. A namespace is always meant whole.
  const start = word.indexOf("/") > 0 ? "^" : word[0] === "/" ? "" : "(?<![a-z0-9])";
  const whole = new RegExp(`${start}${escaped}${/[a-z0-9]$/.test(word) ? "(?![a-z0-9])" : ""}`);
  const part = new RegExp(`${start === "^" ? start : ""}${escaped}`);
  const pattern = all.some((each) => texts(each).some((text) => whole.test(text))) ? whole : part;
  return (each) => texts(each).some((text) => pattern.test(text));
}

function equality(key, first, words, all, kind) {
  const valuesOf = (each) => [
    ...kind.traits(each).flatMap(([name, value]) => (name.toLowerCase() === key ? value.toLowerCase() : [])),
    ...(key === "name" ? [each.name, each.key] : key === "namespace" ? [each.namespace] : []),
  ];
  // A value may have spaces, as in site=New York.
  const known = new Set(words.length ? all.flatMap(valuesOf) : []);
  const more = words.findLastIndex((_, at) => known.has([first, ...words.slice(0, at + 1)].join(" "))) + 1;
  const value = [first, ...words.splice(0, more)].join(" ");
  return (each) => valuesOf(each).includes(value);
}
