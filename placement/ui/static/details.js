// The panel about the Placement, cluster, group or cell that was last opened.

import { NO_DETAILS, chosen } from "./address.js";
import { balances, overdraft, sourceOf } from "./capacity.js";
import { element, keyed, withAttributes } from "./dom.js";
import { button, clusterLink, clusterLinks, facts, inLine, link, placementLink, when } from "./pieces.js";
import { has, size } from "./runs.js";
import { recent } from "./timeline.js";
import { aboutFailover, aboutHold } from "./waits.js";
import { CHANGES } from "./what-if.js";
import { counted, number } from "./words.js";

const VERDICT_LOOKS = { Selected: "selected", Leaving: "held", Removed: "leave", Candidate: "scale" };
const MOST_NAMES = 40;
const UNFILTERED = { placements: "", clusters: "", attention: "" };

export function details({ placement, cluster, group }, fleet, { why, history, whatIf }) {
  if (placement && cluster) {
    const concerns = ({ clusters, gate }) => has(clusters, cluster.number) || (gate === "Replacement" && has(placement.selected, cluster.number));
    return [
      heading(placementLink(placement.key), element("span", "muted", " on "), clusterLink(cluster)),
      withAttributes(element("div", "", verdict(placement, cluster, fleet, why)), { "aria-live": "polite" }),
      supposed(whatIf.move(placement, cluster)),
      waits(placement, fleet, concerns, { withTaints: false }), // the verdict has them
      element("h3", "", "Placement"),
      aboutPlacement(placement),
      element("h3", "", `Cluster ${cluster.key}`),
      aboutCluster(cluster, fleet),
      changes(history, fleet, { placements: `name=${placement.key}`, clusters: `name=${cluster.key}` }),
    ];
  }
  if (placement) {
    const within = group && new Set(group.clusters);
    const selected = fleet.clustersIn(placement.selected).filter((each) => !within || within.has(each));
    const only = { ...UNFILTERED, placements: `name=${placement.key}` };
    return [
      heading(placement.key, group && [element("span", "muted", " in "), group.name]),
      gone(chosen.cluster),
      aboutPlacement(placement),
      waits(placement, fleet, () => true),
      element("h3", "", `On ${counted(selected.length, "cluster")}`),
      selected.length > 0 && [
        element("p", "", inLine(`of ${placement.key}`, selected, MOST_NAMES, (each) => cellLink(each.label, placement, each))),
        element("p", "", link("Show only these in the grid", { view: "grid", clusters: `selected-by=${placement.key}`, fold: "", shut: [] })),
      ],
      changes(history, fleet, only),
    ];
  }
  if (cluster) {
    const holders = fleet.placements.sorted.filter(({ selected }) => has(selected, cluster.number));
    return [
      heading(cluster.key),
      gone(chosen.placement),
      aboutCluster(cluster, fleet),
      !fleet.tenant && !cluster.deleted && element("p", "", "What if: ", troubles(cluster)),
      element("h3", "", `Selected by ${counted(holders.length, "Placement")}`),
      holders.length > 0 && [
        element("p", "", inLine(`on ${cluster.key}`, holders, MOST_NAMES, (each) => cellLink(each.key, each, cluster))),
        element("p", "", link("Show only these in the grid", { view: "grid", placements: `on=${cluster.key}`, attention: "" })),
      ],
      changes(history, fleet, { clusters: `name=${cluster.key}` }, { named: true }),
    ];
  }
  if (group) {
    const named = (title, test) => {
      const found = group.clusters.filter(test);
      return [title, !fleet.tenant && (found.length ? clusterLinks(`${title} ${group.id}`, found, 12) : "none")];
    };
    return [
      heading(group.name),
      facts([
        ["Clusters", number(group.clusters.length)],
        named("Unhealthy", ({ fault }) => fault),
        named("Health unknown", ({ unprobed }) => unprobed),
        named("Tainted", ({ taints }) => taints.length),
      ]),
    ];
  }
  const asked = chosen.placement || chosen.cluster || chosen.in;
  return [heading(asked), element("p", "muted", fleet.known ? "It is not there, or not any more." : "…")];
}

/** For a link to a cell, of which only the row or the column is left. */
const gone = (key) => key && element("p", "problem", `${key} is not there, or not any more.`);

const heading = (...title) =>
  element("div", "heading", element("h2", "", title), button("×", { class: "close", "aria-label": "Close the details" }));

const cellLink = (text, placement, cluster) =>
  keyed(text, link(text, { ...NO_DETAILS, placement: placement.key, cluster: cluster.key }, "unbroken"));

const troubles = ({ key }) =>
  ["outage", "drain", "deletion"].map((trouble, at) => [at > 0 && " · ", link(trouble, { ...NO_DETAILS, view: "grid", trouble, off: [key] })]);

function changes(history, fleet, filters, options = {}) {
  const onward = history.answer?.total > 0 && link("Open in the timeline", { ...UNFILTERED, ...filters, view: "timeline" });
  return [element("h3", "", "Latest changes"), recent(history, fleet, options), onward && element("p", "", onward)];
}

function waits(placement, fleet, test, options) {
  return [
    placement.holds.filter(test).map((hold) => element("div", "wait", aboutHold(placement, hold, fleet, options))),
    placement.failovers.filter(test).map((failover) => element("div", "wait", aboutFailover(placement, failover, fleet))),
  ];
}

function verdict(placement, cluster, fleet, { answer, error }) {
  const isStored = has(placement.selected, cluster.number);
  if (fleet.tenant) {
    const isLeaving = placement.holds.some(({ clusters, replicas }) => replicas === null && has(clusters, cluster.number));
    const stored = isLeaving ? "Leaving" : isStored ? "Selected" : "Not selected";
    return [
      element("p", "verdict", element("span", `mark ${VERDICT_LOOKS[stored] ?? "tainted"}`, stored)),
      element("p", "muted", "The reasons depend on ClusterProfiles and grants, which you may not read."),
      facts([["Replicas", placement.replicas[cluster.number]?.toString()]]),
    ];
  }
  if (error) return element("p", "problem", `No explanation: ${error}`);
  if (!answer) return element("p", "muted", "Asking the engine…");
  const [entry] = answer.clusters;
  if (!entry) {
    const unoffered = cluster.deleted ? "Its ClusterProfile is gone." : "Not on offer: no grant covers it, or spec.inventories leaves it out.";
    return element("p", "", answer.decided ? unoffered : `Nothing is decided: ${answer.ready.message}`);
  }
  const unwritten = ["Selected", "Leaving"].includes(entry.verdict) !== isStored;
  const points = (entry.parts ?? []).map((part) => [part.preference, part.points.toFixed(1)]);
  const isHeld = placement.holds.some(({ clusters }) => has(clusters, cluster.number));
  return [
    element(
      "p",
      "verdict",
      element("span", `mark ${VERDICT_LOOKS[entry.verdict] ?? "tainted"}`, entry.verdict),
      entry.rule && element("code", "", entry.rule),
    ),
    // The hold follows, with a command that can be copied.
    element("p", "", isHeld ? entry.why.replace(/; held by .*/s, "") : entry.why),
    unwritten && element("p", "problem", "The stored decision differs: the scheduler has yet to write this."),
    facts([["Workload", entry.workload], ["Replicas", entry.replicas?.toString()], ["Tier", entry.tier?.toString()], ["Score", entry.score?.toFixed(1)], ...points]),
  ];
}

function supposed(move) {
  return move && element("p", "supposed", `What if: it ${CHANGES[move.change].phrase}`, move.why && ` (${move.why})`);
}

function aboutPlacement({ ready, suspended, terminating, current, reason, message, holds, selected, workload }) {
  const leaving = holds.reduce((sum, { clusters, replicas }) => sum + (replicas === null ? size(clusters) : 0), 0);
  const title = terminating ? "State" : ready ? "Ready" : suspended ? "Suspended" : "Not ready";
  return [
    !current && element("p", "problem", "The scheduler has yet to decide on the latest spec."),
    facts([
      [title, title === "Not ready" ? reason && `${reason}: ${message}` : message],
      ["Selected", counted(size(selected), "cluster") + (leaving ? `, of which ${number(leaving)} ${leaving > 1 ? "wait" : "waits"} to leave` : "")],
      ...Object.entries(workload).map(([health, clusters]) => [health, `on ${counted(size(clusters), "cluster")}`]),
    ]),
  ];
}

function aboutCluster(cluster, fleet) {
  const { fault, symptom, illSince, unprobed, unseen, version, taints, traits } = cluster;
  if (unseen) return element("p", "muted", "You may not read its ClusterProfile.");
  return [
    facts([
      ["Health", fault || (unprobed ? "unknown: its profile has no health condition, so it never fails over" : "healthy")],
      ["Reason", symptom],
      ["Since", illSince && when(illSince, fleet.now)],
      ["Version", version],
      ...taints.map((taint) => ["Taint", taint]),
      ["Capacity", sourceOf(cluster)],
      ...balances(cluster),
    ]),
    overdraft(cluster) && element("p", "", overdraft(cluster)),
    element("p", "traits", [...traits].map(([key, value]) => element("code", "", `${key}=${value}`))),
  ];
}
