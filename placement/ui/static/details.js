// The panel about the cell that was last opened.

import { element } from "./dom.js";
import { has, members, size } from "./runs.js";
import { CHANGES } from "./what-if.js";
import { counted, number, percent, some } from "./words.js";

const VERDICT_LOOKS = { Selected: "selected", Leaving: "held", Removed: "leave", Candidate: "scale" };

export function details({ placement, cluster, group }, fleet, why, whatIf) {
  if (placement && cluster) {
    return [
      element("h2", "", placement.key, element("span", "muted", " on "), cluster.name),
      ...verdict(placement, cluster, why),
      supposed(whatIf.move(placement, cluster)),
      ...aboutPlacement(placement),
      element("h3", "", `Cluster ${cluster.key}`),
      ...aboutCluster(cluster),
    ];
  }
  if (placement) {
    const selected = [...members(placement.selected)].map((it) => fleet.byNumber.get(it));
    const within = new Set(group?.clusters ?? selected);
    const names = selected.filter((each) => each && within.has(each)).map(({ name }) => name);
    return [
      element("h2", "", placement.key, group && [element("span", "muted", " in "), group.name]),
      element("p", "", some(names, 20) || "No cluster is selected."),
      ...aboutPlacement(placement),
    ];
  }
  if (cluster) {
    const holders = fleet.placements.sorted.filter(({ selected }) => has(selected, cluster.number));
    return [
      element("h2", "", cluster.key),
      ...aboutCluster(cluster),
      element("h3", "", `Selected by ${counted(holders.length, "Placement")}`),
      element("p", "", some(holders.map(({ key }) => key), 20)),
    ];
  }
  if (group) {
    const named = (test) => some(group.clusters.filter(test).map(({ name }) => name), 12) || "none";
    return [
      element("h2", "", group.name),
      facts([
        ["Clusters", number(group.clusters.length)],
        ["Unhealthy", named(({ fault }) => fault)],
        ["Health unknown", named(({ unprobed }) => unprobed)],
        ["Tainted", named(({ taints }) => taints.length)],
      ]),
    ];
  }
  return [
    element("h2", "", "Why this cluster?"),
    element("p", "", "Open any cell to see why its cluster was or was not chosen."),
    element("p", "", "Switch clusters or groups off to see what would move. Nothing is written to the hub."),
    element("h3", "", "Keys"),
    facts([
      ["Arrows", "move in the grid"],
      ["Enter", "explain, fold or switch"],
      ["/", "filter Placements"],
      ["Escape", "close the details"],
    ]),
  ];
}

function verdict(placement, cluster, { answer, error }) {
  if (error) return [element("p", "problem", `No explanation: ${error}`)];
  if (!answer) return [element("p", "muted", "Asking the engine…")];
  const [entry] = answer.clusters;
  if (!entry) {
    const unoffered = "Not on offer: no grant covers it, or spec.inventories leaves it out.";
    return [element("p", "", answer.decided ? unoffered : `Nothing is decided: ${answer.ready.message}`)];
  }
  const unwritten = ["Selected", "Leaving"].includes(entry.verdict) !== has(placement.selected, cluster.number);
  const points = (entry.parts ?? []).map((part) => [part.preference, part.points.toFixed(1)]);
  return [
    element(
      "p",
      "verdict",
      element("span", `mark ${VERDICT_LOOKS[entry.verdict] ?? "tainted"}`, entry.verdict),
      entry.rule && element("code", "", entry.rule),
    ),
    element("p", "", entry.why),
    unwritten && element("p", "problem", "The stored decision differs: the scheduler has yet to write this."),
    facts([
      ["Workload", entry.workload],
      ["Replicas", entry.replicas],
      ["Tier", entry.tier],
      ["Score", entry.score?.toFixed(1)],
      ...points,
    ]),
  ];
}

function supposed(move) {
  return move && element("p", "supposed", `What if: it ${CHANGES[move.change].phrase}`, move.why && ` (${move.why})`);
}

function aboutPlacement({ ready, suspended, current, reason, message, held, selected, workload }) {
  return [
    element("h3", "", "Placement"),
    !current && element("p", "problem", "The scheduler has yet to decide on the latest spec."),
    facts([
      [ready ? "Ready" : suspended ? "Suspended" : "Not ready", ready || suspended ? message : reason && `${reason}: ${message}`],
      ["Selected", counted(size(selected), "cluster")],
      ...Object.entries(workload).map(([health, clusters]) => [health, `on ${counted(size(clusters), "cluster")}`]),
      ["Held", held],
    ]),
  ];
}

function aboutCluster({ fault, unprobed, version, taints, capacity, resources, traits }) {
  const balance = ({ name, promised, free, share }) => [name, `${promised} promised (${percent(share)}), ${free} free`];
  return [
    facts([
      ["Health", fault || (unprobed ? "unknown: its profile has no health condition, so it never fails over" : "healthy")],
      ["Version", version],
      ...taints.map((taint) => ["Taint", taint]),
      ["Capacity", capacity ?? "unknown"],
      ...resources.map(balance),
    ]),
    element("p", "traits", [...traits].map(([key, value]) => element("code", "", `${key}=${value}`))),
  ];
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined && value !== "");
  return element("dl", "", known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", `${value}`)]));
}
