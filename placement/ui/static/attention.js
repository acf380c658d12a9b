// The first view: what an engineer on call should look at, the gravest first.

import { element, keyed, withAttributes } from "./dom.js";
import { namesOnly } from "./filters.js";
import { clusterLink, clusterLinks, facts, first, link, mark, placementLink, usage, when } from "./pieces.js";
import { has, members } from "./runs.js";
import { aboutFailover, aboutHold } from "./waits.js";
import { counted, number } from "./words.js";

const MOST_CARDS = 12;
const PATIENCE_SECONDS = 60; // well over a change of leader
const SECTIONS = {
  scheduler: { title: "The scheduler is not acting", look: "ill", sign: "!" },
  outages: { title: "Outages", look: "ill", sign: "!" },
  edits: { title: "Suspect edits", look: "ill", sign: "!" },
  clusters: { title: "Clusters in trouble", look: "ill", sign: "!" },
  failovers: { title: "Failovers that are due", look: "held", sign: "◷" },
  held: { title: "Held losses", look: "held", sign: "‖" },
  moves: { title: "Moves that wait for a replacement", look: "scale", sign: "…" },
  degraded: { title: "Degraded workloads", look: "ill", sign: "!" },
  unready: { title: "Placements that are not ready", look: "ill", sign: "!" },
  quotas: { title: "Full quotas", look: "held", sign: "Q" },
  unprobed: { title: "Clusters that cannot fail over", look: "held", sign: "?" },
};
/** The reasons for not being ready that a section of its own tells already. */
const TOLD = {
  Outage: "held",
  FailoverDue: "failovers",
  NoReplacement: "failovers",
  ReplacementNotHealthy: "moves",
  WorkloadDegraded: "degraded",
};

/** Each has a section, and draws itself when it is shown. */
export function concerns(fleet, { placements, clusters, narrowed }) {
  const numbers = new Set(clusters.map((each) => each.number));
  const isShown = (runs) => !narrowed.clusters || [...members(runs)].some((each) => numbers.has(each));
  const teams = new Set(placements.map(({ namespace }) => namespace));
  const isUsed = (cluster) => !narrowed.placements || placements.some(({ selected }) => has(selected, cluster.number));
  const quotas = fleet.quotas.sorted.filter(({ full, namespace }) => full.length && (!narrowed.placements || teams.has(namespace)));
  const outages = [...new Set(placements.flatMap((each) => each.outages))];
  // A stopped scheduler holds up everything, so no filter hides it.
  const overdue = fleet.state === "live" ? fleet.placements.sorted.filter(({ writeDue }) => writeDue < fleet.now - PATIENCE_SECONDS) : [];
  // Where no cluster has health, failover is not set up at all, and a card for each would bury the rest.
  const probed = new Set(fleet.clusters.sorted.filter((it) => !(it.unprobed || it.deleted || it.unseen)).map((it) => it.namespace));
  const unprobed = clusters.filter((each) => each.unprobed && each.inUse && !each.fault && probed.has(each.namespace) && isUsed(each));
  return [
    ...(overdue.length ? [ofScheduler(overdue, fleet)] : []),
    ...unprobed.map(ofUnprobed),
    ...outages.filter((name) => clusters.some(({ namespace }) => namespace === name)).map(ofOutage),
    ...placements.filter(({ troubled }) => troubled).flatMap((each) => ofPlacement(each, fleet, isShown)),
    ...clusters.filter((each) => each.fault && isUsed(each)).map((each) => ofCluster(each, fleet)),
    ...(narrowed.clusters ? [] : quotas.map(ofQuota)),
  ];
}

function ofPlacement(placement, fleet, isShown) {
  const { key, ready, current, reason, message, holds, failovers, workload, selected } = placement;
  const found = [];
  const add = (section, tag, draw, at) => found.push({ section, at, draw: () => keyed(key, card(placementLink(key), [tag, TOLD[reason] === section && reason], draw())) });
  const isSuspect = current && reason === "SuspectEdit";
  const said = (section) => TOLD[reason] === section && element("p", "problem", message);
  if (isSuspect && isShown(selected)) {
    add("edits", "", () => [element("p", "problem", message), holds.map((hold) => aboutHold(placement, hold, fleet))]);
  }
  for (const hold of isSuspect ? [] : holds.filter(({ clusters }) => isShown(clusters))) {
    const section = hold.gate === "Replacement" ? "moves" : "held";
    // Those that time will not end come first.
    add(section, hold.gate, () => [section === "moves" && said(section), aboutHold(placement, hold, fleet)], hold.until);
  }
  // Clusters that went down a second apart have a timer each.
  const due = failovers.filter(({ clusters }) => isShown(clusters)).sort((a, b) => a.at - b.at);
  if (due.length) {
    const draw = () => {
      const [shown, rest] = first(`due ${key}`, due, 3);
      return [shown.map((each) => aboutFailover(placement, each, fleet)), rest && element("p", "", rest)];
    };
    add("failovers", due[0].at <= fleet.now && "Overdue", draw, due[0].at);
  }
  if (workload.Degraded && isShown(workload.Degraded)) {
    const names = () => clusterLinks(`degraded ${key}`, fleet.clustersIn(workload.Degraded));
    add("degraded", "", () => [element("p", "", "Degraded on ", names(), "."), said("degraded")]);
  }
  const isTold = isSuspect || found.some(({ section }) => section === TOLD[reason]);
  if (!current && isShown(selected)) {
    add("unready", "Undecided", () => element("p", "", "The scheduler has yet to decide on the latest spec."));
  } else if (!ready && !isTold && isShown(selected)) {
    add(reason === "QuotaExceeded" ? "quotas" : "unready", reason, () => element("p", "", message));
  }
  return found;
}

function ofScheduler(overdue, fleet) {
  const draw = () => {
    const { key, writeDue } = overdue.reduce((oldest, each) => (each.writeDue < oldest.writeDue ? each : oldest));
    const others = overdue.length > 1 ? `, and ${counted(overdue.length - 1, "other Placement")} for over a minute` : "";
    const story = [
      element("p", "", placementLink(key), ` has waited for the scheduler since ${when(writeDue, fleet.now)}${others}.`),
      element("p", "", "While none runs, nothing fails over, and what this page says of Placements may be out of date."),
      element("p", "muted", "Check that a scheduler is the leader, that it keeps up, and that its --namespace and --selector cover them."),
    ];
    return keyed("scheduler", card("Is a scheduler running?", [], story));
  };
  return { section: "scheduler", draw };
}

function ofUnprobed(cluster) {
  const story = "It is selected, and its profile has no health condition, though others in its inventory have one. If it goes down, its workloads stay on it.";
  return { section: "unprobed", draw: () => keyed(cluster.key, card(clusterLink(cluster), [], element("p", "", story))) };
}

function ofOutage(inventory) {
  const story = [
    "Over half of this inventory is missing or unhealthy, so the outage guard holds removals from it. It can also hold a failover that falls due.",
    "Check the cluster manager and the hub's network before you release anything.",
  ];
  return { section: "outages", draw: () => keyed(inventory, card(inventory, [], story.map((text) => element("p", "", text)))) };
}

function ofCluster(cluster, fleet) {
  const draw = () => {
    const count = fleet.placements.sorted.filter(({ selected }) => has(selected, cluster.number)).length;
    const since = cluster.illSince ? `, since ${when(cluster.illSince, fleet.now)}` : "";
    const users = link(counted(count, "Placement"), { view: "grid", placements: `on=${cluster.key}` }, "whole");
    const state = `${cluster.fault[0].toUpperCase()}${cluster.fault.slice(1)}${since}. `;
    const story = element("p", "", state, count ? ["Selected by ", users, "."] : "Nothing selects it.");
    return keyed(cluster.key, card(clusterLink(cluster), [], [story, cluster.symptom && element("p", "muted", cluster.symptom)]));
  };
  return { section: "clusters", at: -(cluster.illSince ?? Infinity), draw };
}

function ofQuota({ namespace, grant, full }) {
  const rows = () => facts(full.map(({ name, used, hard }) => [name, usage(name, used, hard, { alarming: true })]));
  const title = () => [link(namespace, { view: "capacity", placements: `${namespace}/` }), element("span", "muted", ` under ${grant}`)];
  return { section: "quotas", draw: () => keyed(`${namespace} ${grant}`, card(title(), [], rows())) };
}

function card(title, tags, body) {
  const shown = [...new Set(tags)].map((tag) => tag && element("span", "tag", tag));
  return element("li", "card", element("div", "subject", element("h3", "", title), shown), element("div", "story", body));
}

export function attention(found, fleet, { placements, clusters, narrowed }) {
  // A slip in a filter must not read as all being well.
  const missed = (narrowed.placements && !placements.length && "Placement") || (narrowed.clusters && !clusters.length && "cluster");
  if (missed && found.every(({ section }) => section === "scheduler")) {
    const hint = element("p", "muted", missed === "cluster" && namesOnly(fleet));
    return [sections(found), element("div", "calm", element("h2", "", `No ${missed} matches`), hint)];
  }
  if (!found.length) {
    const scope = `${counted(placements.length, "Placement")} on ${counted(clusters.length, "cluster")}`;
    const title = narrowed.placements || narrowed.clusters ? "Nothing that the filters show needs attention" : "Nothing needs attention";
    const onward = [link("See the grid", { view: "grid" }), " or ", link("what has moved", { view: "timeline" }), "."];
    return element("div", "calm", element("h2", "", fleet.isCurrent ? title : title.replace("needs", "needed")), element("p", "muted", `${scope}. `, onward));
  }
  return sections(found);
}

function sections(found) {
  const alike = Map.groupBy(found, ({ section }) => section);
  return Object.entries(SECTIONS).map(([id, { title, look, sign }]) => {
    if (!alike.has(id)) return null;
    const items = alike.get(id).sort((a, b) => (a.at ?? 0) - (b.at ?? 0) || 0);
    const [shown, rest] = first(id, items, MOST_CARDS);
    const heading = element("h2", "", mark(look, sign), title, " ", element("span", "muted", number(items.length)));
    const cards = element("ul", "cards", shown.map(({ draw }) => draw()));
    return withAttributes(keyed(id, element("section", "", heading, cards, rest)), { "data-section": id });
  });
}
