// What each cell of the grid shows and does. A cell's `parts` are pairs of a class and a text.

import { has, size } from "./runs.js";
import { CHANGES } from "./what-if.js";
import { counted, number, percent } from "./words.js";

const WIDTHS = { names: 272, cluster: 38, sum: 64, collapsed: 124 };
const PINNED = [
  { title: "Group", height: 32, cell: groupCell, action: "fold" },
  { title: "Cluster", height: 100, cell: nameCell, action: "inspect" },
  { title: "Health and taints", height: 28, cell: healthCell, action: "inspect" },
  { title: "Capacity promised", height: 28, cell: capacityCell, action: "inspect" },
  { title: "What if: switch off", height: 30, cell: switchCell, action: "toggle" },
];

/** `actions` has `fold`, `toggle` and `inspect`, each taking the cell's placement, group and cluster. */
export function sheetOf(placements, columns, whatIf, actions) {
  const widthOf = ({ group, cluster }) => (cluster ? WIDTHS.cluster : group.expanded ? WIDTHS.sum : WIDTHS.collapsed);
  const subject = (row, column) => ({ placement: placements[row - PINNED.length], ...columns.all[column - 1] });
  return {
    rowKeys: [...PINNED.map(({ title }) => title), ...placements.map(({ key }) => key)],
    columnKeys: ["", ...columns.all.map(({ key }) => key)],
    widths: [WIDTHS.names, ...columns.all.map(widthOf)],
    pinnedHeights: PINNED.map(({ height }) => height),
    rowHeight: 34,

    span(row, column) {
      if (row > 0 || column === 0) return [column, column + 1];
      const { first, expanded, clusters } = columns.all[column - 1].group;
      return [first + 1, first + 2 + (expanded ? clusters.length : 0)];
    },

    cell(row, column) {
      const about = subject(row, column);
      const { placement, group, cluster } = about;
      if (!group) return placement ? placementCell(placement, whatIf.outcome(placement)) : titleCell(PINNED[row]);
      let cell;
      if (!placement) cell = PINNED[row].cell(about, whatIf);
      else if (cluster) cell = decisionCell(placement, cluster, whatIf.move(placement, cluster));
      else cell = sumCell(placement, group, columns, whatIf.outcome(placement));
      const off = row > 0 && (cluster ? [cluster] : group.clusters).every(({ key }) => whatIf.off.has(key));
      return { ...cell, look: [cell.look, !cluster && "sum", off && "off"].filter(Boolean).join(" ") };
    },

    activate(row, column) {
      if (row >= PINNED.length || column > 0) actions[PINNED[row]?.action ?? "inspect"](subject(row, column));
    },
  };
}

const titleCell = ({ title }) => ({ role: "rowheader", look: "title", label: title, parts: [["", title]] });

function groupCell({ group: { name, clusters, expanded } }) {
  const label = `${name}, ${counted(clusters.length, "cluster")}`;
  return { role: "columnheader", look: "group", label, expanded, parts: [["", name]] };
}

function nameCell({ group, cluster }) {
  if (cluster) return { role: "columnheader", look: "name", label: cluster.key, parts: [["", cluster.name]] };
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
    ? [`${cluster.name}: ${cluster.health}`, ...cluster.taints.map((it) => `taint ${it}`)].join(", ")
    : `${group.name}: ${number(faulty)} unhealthy or deleted, ${number(tainted)} tainted` +
      (unknown ? `, ${number(unknown)} of unknown health` : "");
  const parts = [
    faulty && ["mark small ill", `${cluster?.deleted ? "×" : "!"}${shown(faulty)}`],
    tainted && ["mark small tainted", `T${shown(tainted)}`],
    !faulty && !tainted && (unknown ? ["muted", `?${shown(unknown)}`] : ["fine", "ok"]),
  ];
  return { label, parts };
}

function capacityCell({ group, cluster }) {
  const { name, fullest } = cluster ?? group;
  if (!fullest) return { label: `${name}: capacity unknown`, parts: [["faint", "–"]] };
  const stale = cluster?.capacity === "stale";
  const where = cluster ? "" : " on its fullest cluster";
  return {
    label: `${name}: ${percent(fullest.share)} of ${fullest.name} promised${where}${stale ? ", by a stale report" : ""}`,
    parts: [[fullest.share > 1 ? "gauge over" : "gauge", stale ? "stale" : percent(fullest.share)]],
    fill: fullest.share,
  };
}

function switchCell({ group, cluster }, whatIf) {
  const clusters = cluster ? [cluster] : group.clusters;
  const off = whatIf.countOff(clusters);
  const state = off === 0 ? "on" : off === clusters.length ? "off" : "partly off";
  const label = `${(cluster ?? group).name} is ${state}; switch ${state === "off" ? "on" : "off"}`;
  return { label, parts: [[`switch is-${state.replace(" ", "-")}`, ""]] };
}

function placementCell(placement, outcome) {
  let [look, sign, state] = ["fine", "✓", "ready"];
  if (outcome?.unsatisfied) [look, sign, state] = ["mark small leave", "!", "would be unsatisfied"];
  else if (!placement.current) [look, sign, state] = ["mark small tainted", "?", "not decided yet"];
  else if (placement.suspended) [look, sign, state] = ["faint", "•", "suspended"];
  else if (!placement.ready) [look, sign, state] = ["mark small ill", "!", `not ready: ${placement.reason}`];
  const selected = size(placement.selected);
  return {
    role: "rowheader",
    look: "placement",
    label: `${placement.key}, ${state}, ${counted(selected, "cluster")}${placement.held ? ", losses held" : ""}`,
    parts: [
      [look, sign],
      ["muted namespace", `${placement.namespace}/`],
      ["own-name", placement.name],
      placement.held && ["mark small held", "‖"],
      ["muted", number(selected)],
    ],
  };
}

const share = (replicas) => (Number.isInteger(replicas) ? `, ${counted(replicas, "replica")}` : "");

function decisionCell(placement, cluster, move) {
  const about = `${placement.key} on ${cluster.name}`;
  if (move) {
    const { look, sign, phrase } = CHANGES[move.change];
    const label = `${about}: ${phrase}${share(move.replicas)}`;
    return { label, parts: [[`mark ${look}`, `${sign}${move.replicas ?? ""}`]] };
  }
  if (!has(placement.selected, cluster.number)) return { look: "blank", label: `${about}: not selected` };
  const replicas = placement.replicas[cluster.number];
  let [look, sign, state] = ["selected", replicas === undefined ? "✓" : "", "selected"];
  const fallsTo = placement.falling[cluster.number];
  const health = Object.keys(placement.workload).find((it) => has(placement.workload[it], cluster.number));
  if (fallsTo !== undefined) [look, sign, state] = ["held", "‖", `fall to ${number(fallsTo)} held`];
  else if (has(placement.waiting, cluster.number)) [look, sign, state] = ["held", "‖", "removal held"];
  else if (cluster.fault) [look, sign, state] = ["ill", "!", `selected, ${cluster.fault}`];
  else if (health === "Degraded") [look, sign] = ["ill", "!"];
  else if (health && health !== "Healthy") [look, sign] = ["scale", "…"];
  return {
    label: `${about}: ${state}${share(replicas)}${health ? `, workload ${health}` : ""}`,
    parts: [[`mark ${look}`, `${sign}${replicas ?? ""}`]],
  };
}

const DEGRADED = { look: "ill", sign: "!", phrase: "Degraded" };

function sumCell(placement, group, columns, outcome) {
  const selected = columns.count(placement.selected, group);
  const changes = new Map();
  for (const { change, clusters } of outcome?.moves ?? []) {
    changes.set(CHANGES[change], (changes.get(CHANGES[change]) ?? 0) + columns.count(clusters, group));
  }
  if (!outcome) changes.set({ ...CHANGES.held, phrase: "held" }, columns.count(placement.waiting, group));
  if (!outcome) changes.set(DEGRADED, columns.count(placement.workload.Degraded ?? [], group));
  const news = [...changes].filter(([, count]) => count);
  const phrases = news.map(([{ phrase }, count]) => `, ${number(count)} ${phrase}`).join("");
  // An expanded group shows its changes in its clusters' own cells.
  const marks = group.expanded ? [] : news.map(([{ look, sign }, count]) => [`mark small ${look}`, `${sign}${count}`]);
  const tally = group.expanded ? "muted" : "tally";
  return {
    label: `${placement.key} in ${group.name}: ${number(selected)} of ${number(group.clusters.length)} selected${phrases}`,
    look: selected || marks.length ? "" : "blank",
    parts: [selected && marks.length < 2 && [tally, number(selected)], ...marks],
    fill: selected / group.clusters.length,
  };
}
