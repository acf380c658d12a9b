// What moved, when and why, the latest first.

import { element, keyed } from "./dom.js";
import { wordsOf } from "./filters.js";
import { clusterLink, inLine, lengthOf, mark, more, placementLink } from "./pieces.js";
import { clock, counted, day, moment, number, relative } from "./words.js";

const SIGNS = { Added: ["join", "+"], Removed: ["leave", "−"], Scaled: ["scale", "→"] };

/** A deleted cluster is in no row, so a filter's words count as names too. */
export function timelineQuestion({ placements, clusters, narrowed }, filter) {
  const names = wordsOf(filter).map((word) => word.replace(/^name=/, ""));
  return historyOf({
    placements: narrowed.placements ? placements.map(({ key }) => key) : undefined,
    clusters: narrowed.clusters ? [...clusters.map(({ key }) => key), ...(names.length === 1 ? names : [])] : undefined,
    most: lengthOf("timeline", 100),
  });
}

export const historyOf = (asked) => ({ url: "api/history", body: JSON.stringify(asked) });

export function timeline({ answer, error }, fleet) {
  if (!answer) return element("p", error ? "problem" : "muted", error ? `No timeline: ${error}` : "Reading the history…");
  const { entries, total, completeSince } = answer;
  if (!total) {
    const note = "A Placement's status keeps its last 32 changes, from its first decision on.";
    return element("div", "calm", element("h2", "", "No change is on record"), element("p", "muted", note));
  }
  const days = [...Map.groupBy(entries, ({ at }) => day(at))].map(([date, alike]) =>
    element("section", "", element("h2", "", date, " ", element("span", "muted", "UTC")), element("ol", "cards", alike.map((each) => event(each, fleet)))),
  );
  const gap = `Changes before ${moment(completeSince, fleet.now)} may be missing: a status keeps only the latest. The scheduler's log has all.`;
  return [days, more("timeline", entries.length, total), completeSince > 0 && element("p", "muted note", gap)];
}

function event(entry, fleet) {
  const time = element("p", "time", clock(entry.at), " ", element("span", "muted", relative(entry.at, fleet.now)));
  const card = element("li", "card event", time, element("h3", "", placementLink(entry.placement)), changes(entry, fleet));
  return keyed(`${entry.placement} ${entry.at}`, card);
}

/** For the details, which are narrow. */
export function recent({ answer }, fleet, { named }) {
  if (!answer) return element("p", "muted", "…");
  if (!answer.total) return element("p", "muted", "No change is on record.");
  return answer.entries.map((entry) => [
    element("p", "muted", moment(entry.at, fleet.now), named && [" ", placementLink(entry.placement)]),
    changes(entry, fleet),
  ]);
}

function changes({ at, order, placement, changes: all, omitted }, fleet) {
  const name = (key) => (fleet.clusters.get(key) ? clusterLink(fleet.clusters.get(key)) : key);
  const items = all.map(({ change, clusters, why, replicasBefore, replicas }, index) => {
    const shares = (replicasBefore ?? replicas) !== undefined && ` (${number(replicasBefore ?? 0)} to ${counted(replicas ?? 0, "replica")})`;
    const names = inLine(`${placement} ${at} ${order} ${index}`, clusters, 6, name);
    return element("li", "", mark(...(SIGNS[change] ?? SIGNS.Scaled)), element("span", "", `${change} `, names, shares, element("span", "muted", `: ${why}`)));
  });
  return element("ul", "changes", items, omitted > 0 && element("li", "muted", `${counted(omitted, "more cluster")} changed, which the status had no room to name.`));
}
