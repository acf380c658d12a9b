// What each cell of the grid shows and does. A cell's `parts` are pairs of a class and a text.

import { has, size } from "./runs.js";
import { sizesOf } from "./sizes.js";
import { CHANGES } from "./what-if.js";
import { counted, moment, number, percent } from "./words.js";

const HEADS = [
  { title: "Group", height: "group", cell: groupCell, action: "fold" },
  { title: "Cluster", height: "names", cell: nameCell, action: "inspect" },
  { title: "Health and taints", height: "strip", cell: healthCell, action: "inspect" },
  { title: "Capacity promised", height: "strip", cell: capacityCell, action: "inspect" },
  { title: "What if: switch off", height: "strip", cell: switchCell, action: "toggle" },
];

/** `actions` has `fold`, `toggle` and `inspect`, each taking the cell's placement, group and cluster. */
export function sheetOf(placements, columns, { tenant, now }, whatIf, actions) {
  const pinned = tenant ? HEADS.slice(0, 2) : HEADS;
  const { widths, rowHeight, heights } = sizesOf(placements, columns);
  const subject = (row, column) => ({ placement: placements[row - pinned.length], ...columns.all[column - 1] });
  return {
    rowKeys: [...pinned.map(({ title }) => title), ...placements.map(({ key }) => key)],
    columnKeys: ["", ...columns.all.map(({ key }) => key)],
    widths,
    pinnedHeights: pinned.map(({ height }) => heights[height]),
    rowHeight,

    span(row, column) {
      if (row > 0 || column === 0) return [column, column + 1];
      const { first, expanded, clusters } = columns.all[column - 1].group;
      return [first + 1, first + 2 + (expanded ? clusters.length : 0)];
    },

    cell(row, column) {
      const about = subject(row, column);
      const { placement, group, cluster } = about;
      if (!group) return placement ? placementCell(placement, whatIf.outcome(placement)) : titleCell(pinned[row]);
      let cell;
      if (!placement) cell = pinned[row].cell(about, whatIf);
      else if (cluster) cell = decisionCell(placement, cluster, whatIf.move(placement, cluster), now);
      else cell = sumCell(placement, group, columns, whatIf.outcome(placement));
      const off = row > 0 && whatIf.stateOf(cluster ? [cluster] : group.clusters) === "off";
      return { ...cell, look: [cell.look, !cluster && "sum", off && "off"].filter(Boolean).join(" ") };
    },

    activate(row, column) {
      if (row >= pinned.length || column > 0) actions[pinned[row]?.action ?? "inspect"](subject(row, column));
    },
  };
}

const titleCell = ({ title }) => ({ role: "rowheader", look: "title", label: title, parts: [["", title]] });

function groupCell({ group: { name, clusters, expanded } }) {
  const label = `${name}, ${counted(clusters.length, "cluster")}`;
  return { role: "columnheader", look: "group", label, expanded, parts: [["", name]] };
}

function nameCell({ group, cluster }) {
  if (cluster) return { role: "columnheader", look: "name", label: cluster.key, parts: [["", cluster.label]] };
  const count = group.clusters.length;
  const parts = [["count", number(count)], ["muted", count === 1 ? "cluster" : "clusters"]];
  return { role: "columnheader", look: "size", label: `all of ${group.name}`, parts };
}

function healthCell({ group, cluster }) {
  const faulty = cluster ? Boolean(cluster.fault) : group.faulty;
  const tainted = cluster ? cluster.taints.length : group.tainted;
  const unknown = cluster ? cluster.unprobed : group.unprobed;
  const shown = (count) => (cluster ? "" : number(count));
  const label = cluster
    ? [`${cluster.label}: ${cluster.health}`, ...cluster.taints.map((it) => `taint ${it}`)].join(", ")
    : `${group.name}: ${number(faulty)} unhealthy or deleted, ${number(tainted)} tainted` +
      (unknown ? `, ${number(unknown)} of unknown health` : "");
  const parts = [
    faulty && ["mark small ill", `${cluster?.deleted || cluster?.terminating ? "×" : "!"}${shown(faulty)}`],
    tainted && ["mark small tainted", `T${shown(tainted)}`],
    !faulty && !tainted && (unknown ? ["muted", `?${shown(unknown)}`] : ["fine", "ok"]),
  ];
  return { label, parts };
}

function capacityCell({ group, cluster }) {
  const [name, { fullest }] = [cluster?.label ?? group.name, cluster ?? group];
  if (!fullest) return { label: `${name}: capacity unknown`, parts: [["faint", "–"]] };
  const stale = cluster?.capacity === "stale";
  const { grows } = cluster ?? group.clusters.find((each) => each.fullest === fullest);
  const beyond = fullest.share > 1 ? (grows ? ", counting on nodes to come" : ", which is more than it has") : "";
  const where = cluster ? "" : " on its fullest cluster";
  return {
    label: `${name}: ${percent(fullest.share)} of ${fullest.name} promised${where}${beyond}${stale ? ", by a stale report" : ""}`,
    parts: [[beyond && !grows ? "gauge over" : "gauge", stale ? "stale" : percent(fullest.share)]],
    fill: fullest.share,
  };
}

function switchCell({ group, cluster }, whatIf) {
  const [name, clusters] = cluster ? [cluster.label, [cluster]] : [group.name, group.clusters];
  if (clusters.every(({ deleted }) => deleted)) return { label: `${name} is deleted` };
  const state = whatIf.stateOf(clusters);
  const label = `${name} is ${state}; switch ${state === "off" ? "on" : "off"}`;
  return { label, parts: [[`switch is-${state.replace(" ", "-")}`, ""]] };
}

function placementCell(placement, outcome) {
  const { holds, failovers, workload } = placement;
  let [look, sign, state] = ["fine", "✓", "ready"];
  if (outcome?.unsatisfied && !outcome.already) [look, sign, state] = ["mark small leave", "!", "would be unsatisfied"];
  else if (placement.terminating) [look, sign, state] = ["mark small ill", "×", "terminating"];
  else if (!placement.current) [look, sign, state] = ["mark small tainted", "?", "not decided yet"];
  else if (placement.suspended) [look, sign, state] = ["mark small tainted", "•", "suspended"];
  else if (!placement.ready) [look, sign, state] = ["mark small ill", "!", `not ready: ${placement.reason}`];
  else if (failovers.length) [look, sign, state] = ["mark small held", "◷", "a failover is due"];
  else if (workload.Degraded) [look, sign, state] = ["mark small ill", "!", "Degraded"];
  const selected = size(placement.selected);
  return {
    role: "rowheader",
    look: "placement",
    label: `${placement.key}, ${state}, ${counted(selected, "cluster")}${holds.length ? ", losses held" : ""}`,
    parts: [
      [look, sign],
      ["full-name", [["muted", `${placement.namespace}/`], ["own-name", placement.name]]],
      holds.length && ["mark small held", "‖"],
      ["muted total", number(selected)],
    ],
  };
}

const share = (replicas) => (Number.isInteger(replicas) ? `, ${counted(replicas, "replica")}` : "");

function decisionCell(placement, cluster, move, now) {
  const about = `${placement.key} on ${cluster.label}`;
  if (move) {
    const { look, sign, phrase } = CHANGES[move.change];
    const label = `${about}: ${phrase}${share(move.replicas)}`;
    return { label, parts: [[`mark ${look}`, `${sign}${move.replicas ?? ""}`]] };
  }
  if (!has(placement.selected, cluster.number)) return { look: "blank", label: `${about}: not selected` };
  const replicas = placement.replicas[cluster.number];
  let [look, sign, state] = ["selected", replicas === undefined ? "✓" : "", "selected"];
  const [hold, failover] = [placement.holds, placement.failovers].map((all) => all.find(({ clusters }) => has(clusters, cluster.number)));
  const health = Object.keys(placement.workload).find((it) => has(placement.workload[it], cluster.number));
  if (hold) [look, sign, state] = ["held", "‖", hold.replicas === null ? "removal held" : `fall to ${number(hold.replicas)} held`];
  else if (failover) [look, sign, state] = ["held", "◷", `selected, ${failover.cause}, failover due at ${moment(failover.at, now)}`];
  else if (cluster.fault) [look, sign, state] = ["ill", "!", `selected, ${cluster.fault}`];
  else if (health === "Degraded") [look, sign] = ["ill", "!"];
  else if (health && health !== "Healthy") [look, sign] = ["scale", "…"];
  return {
    label: `${about}: ${state}${share(replicas)}${health ? `, workload ${health}` : ""}`,
    parts: [[`mark ${look}`, `${sign}${replicas ?? ""}`]],
  };
}

const HELD = { look: "held", sign: "‖", phrase: "held" };
const DUE = { look: "held", sign: "◷", phrase: "due to fail over" };
const DEGRADED = { look: "ill", sign: "!", phrase: "Degraded" };

function sumCell(placement, group, columns, outcome) {
  const selected = columns.count(placement.selected, group);
  const counts = new Map();
  const add = (kind, clusters) => counts.set(kind, (counts.get(kind) ?? 0) + columns.count(clusters, group));
  for (const { change, clusters } of outcome?.moves ?? []) add(CHANGES[change], clusters);
  for (const { clusters } of placement.holds) add(HELD, clusters);
  for (const { clusters } of placement.failovers) add(DUE, clusters);
  if (placement.workload.Degraded) add(DEGRADED, placement.workload.Degraded);
  const news = [...counts].filter(([, count]) => count);
  const phrases = news.map(([{ phrase }, count]) => `, ${number(count)} ${phrase}`).join("");
  // An expanded group shows them in its clusters' own cells.
  const marks = group.expanded ? [] : news.slice(0, 3).map(([{ look, sign }, count]) => [`mark small ${look}`, `${sign}${count}`]);
  const tally = group.expanded ? "muted" : "tally";
  return {
    label: `${placement.key} in ${group.name}: ${number(selected)} of ${number(group.clusters.length)} selected${phrases}`,
    look: selected || marks.length ? "" : "blank",
    parts: [selected && marks.length < 2 && [tally, number(selected)], ...marks],
    fill: selected / group.clusters.length,
  };
}
