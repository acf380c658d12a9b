// Wires the controls to the address, and draws the address and the fleet at most once a frame.

import { NO_DETAILS, chosen, followAddress, go, type, visit } from "./address.js";
import { Columns, groupingKeys, usualKey } from "./arrange.js";
import { attention, concerns } from "./attention.js";
import { capacity } from "./capacity.js";
import { details } from "./details.js";
import { byId, element, setAttribute, setContent, setText } from "./dom.js";
import { matchingClusters, matchingPlacements, namesOnly } from "./filters.js";
import { Fleet } from "./fleet.js";
import { Grid } from "./grid.js";
import { VIEWS, drawHeader } from "./header.js";
import { headline, outcomes } from "./outlook.js";
import { lengthen } from "./pieces.js";
import { Question } from "./question.js";
import { sheetOf } from "./sheet.js";
import { historyOf, timeline, timelineQuestion } from "./timeline.js";
import { WhatIf } from "./what-if.js";

const UNREAD = "Nothing has been read from the hub yet.";

const fleet = new Fleet();
const whatIf = new WhatIf(fleet, redraw);
const [why, history, changes] = [new Question(redraw, 500), new Question(redraw, 1000), new Question(redraw, 1000)];
const grid = new Grid(byId("grid"), redraw);
const drawn = new Map();
let columns, groupingKey, frame, opener;

const actions = {
  fold({ group: { id, expanded } }) {
    const [open, shut] = [chosen.open, chosen.shut].map((ids) => ids.filter((each) => each !== id));
    (expanded ? shut : open).push(id);
    go({ open, shut });
  },
  toggle: ({ group, cluster }) => whatIf.toggle(cluster ? [cluster] : group.clusters, groupingKey),
  inspect: ({ placement, group, cluster }) =>
    go({ placement: placement?.key ?? "", cluster: cluster?.key ?? "", in: (!cluster && group?.id) || "" }),
};

function redraw() {
  frame ??= requestAnimationFrame(draw);
}

/** Whether these values differ from those last drawn under that name. */
function isNew(name, ...values) {
  const before = drawn.get(name);
  drawn.set(name, JSON.stringify(values));
  return before !== drawn.get(name);
}

function draw() {
  cancelAnimationFrame(frame);
  frame = undefined;
  const revision = `${fleet.revision} ${fleet.state}`;
  const shown = {
    placements: matchingPlacements(fleet, chosen.placements),
    clusters: matchingClusters(fleet, chosen.clusters),
    narrowed: { placements: Boolean(chosen.placements.trim()), clusters: Boolean(chosen.clusters.trim()) },
  };
  const found = concerns(fleet, shown);
  const isGrid = chosen.view === "grid";
  whatIf.refresh(revision);
  changes.ask(fleet.known && chosen.view === "timeline" ? timelineQuestion(shown, chosen.clusters) : undefined, revision);
  drawHeader(fleet, found.length);
  drawControls();
  columns = new Columns(shown.clusters, groupingKey, chosen);
  byId("page").hidden = isGrid;
  byId("sheet").hidden = byId("grid-controls").hidden = !isGrid;
  drawPanels(revision);
  if (isNew("subject", chosen.view, chosen.placements, chosen.clusters, chosen.attention)) {
    byId("page").scrollTop = 0;
    grid.rewind();
  }
  if (isGrid) drawSheet(shown);
  else drawPage(shown, found);
}

function drawControls() {
  const [select, keys] = [byId("group"), groupingKeys(fleet.clusters.sorted)];
  if (isNew("keys", keys)) select.replaceChildren(...keys.map((key) => new Option(key, key)));
  groupingKey = keys.includes(chosen.group) ? chosen.group : usualKey(keys);
  const values = { placements: chosen.placements, clusters: chosen.clusters, trouble: chosen.trouble, group: groupingKey };
  for (const [id, value] of Object.entries(values)) if (byId(id).value !== value) byId(id).value = value;
  if (fleet.tenant) byId("clusters").placeholder = "Clusters, by name";
  byId("attention").checked = Boolean(chosen.attention);
}

function drawPage(shown, found) {
  const views = {
    attention: () => attention(found, fleet, shown),
    timeline: () => timeline(changes, fleet),
    capacity: () => capacity(fleet, shown),
  };
  setAttribute(byId("page"), "aria-label", VIEWS[chosen.view]);
  setContent(byId("page"), fleet.known ? views[chosen.view]() : element("p", "calm muted", UNREAD));
}

function drawSheet(shown) {
  const placements = shown.placements.filter((each) => !chosen.attention || each.troubled || whatIf.outcome(each));
  grid.show(sheetOf(placements, columns, fleet, whatIf, actions));
  if (isNew("cell", chosen.placement, chosen.cluster, fleet.known)) grid.reveal(chosen.placement, chosen.cluster);
  if (isNew("room", byId("details").hidden, byId("what-if").hidden)) grid.reveal();
  setText(byId("fold"), anyExpanded() ? "Collapse all" : "Expand all");
  const lacking = (all, some, noun) => !some.length && (all.sorted.length ? `No ${noun} matches.` : `There is no ${noun}.`);
  const notes = [
    lacking(fleet.placements, shown.placements, "Placement") || (!placements.length && "No Placement needs attention."),
    lacking(fleet.clusters, shown.clusters, "cluster"),
    shown.narrowed.clusters && !shown.clusters.length && namesOnly(fleet),
  ];
  const note = fleet.known ? notes.filter(Boolean).join(" ") : UNREAD;
  setText(byId("empty"), note);
  byId("empty").hidden = !note;
}

function drawPanels(revision) {
  const isOpen = Boolean(chosen.placement || chosen.cluster || chosen.in);
  const isSupposing = whatIf.off.size > 0;
  const placement = fleet.placements.get(chosen.placement);
  const cluster = fleet.clusters.get(chosen.cluster);
  const group = columns.groups.find(({ id }) => id === chosen.in);
  const query = placement && cluster && !fleet.tenant && new URLSearchParams({ placement: placement.key, cluster: cluster.key });
  why.ask(query ? { url: `api/why?${query}` } : undefined, revision);
  history.ask((placement || cluster) && historyOf({ placements: placement && [placement.key], clusters: cluster && [cluster.key], most: 5 }), revision);
  byId("panels").hidden = !isOpen && !isSupposing;
  byId("details").hidden = !isOpen;
  byId("what-if").hidden = !isSupposing;
  setContent(byId("details"), isOpen && details({ placement, cluster, group }, fleet, { why, history, whatIf }));
  if (isNew("details", chosen.placement, chosen.cluster, chosen.in)) byId("details").scrollTop = 0;
  setText(byId("outlook"), isSupposing ? headline(whatIf, fleet) : "");
  setContent(byId("moves"), outcomes(whatIf, fleet));
}

const anyExpanded = () => columns.groups.some(({ expanded }) => expanded);
const focusView = () => byId(chosen.view === "grid" ? "grid" : "page").focus();

function closeDetails() {
  const hadFocus = byId("details").contains(document.activeElement);
  go(NO_DETAILS);
  if (hadFocus) opener?.checkVisibility() ? opener.focus() : focusView();
}

function setTheme(theme) {
  byId("theme").value = document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

async function copy(button) {
  // Where the clipboard is refused, the command is at least selected.
  getSelection().selectAllChildren(button.previousSibling);
  await navigator.clipboard.writeText(button.dataset.copy).then(() => setText(button, "Copied"), () => {});
}

/** Focus follows a link into the details, or into the view that it opens. */
function followLink(link) {
  const [before, inPanel] = [chosen.view, byId("panels").contains(link)];
  visit(link.getAttribute("href"));
  draw();
  if (link.closest("nav")) return;
  if (chosen.view !== before || byId("details").hidden) return focusView();
  if (!inPanel) opener = link;
  byId("details").focus();
}

for (const id of ["placements", "clusters"]) byId(id).addEventListener("input", ({ target }) => type(id, target.value));
for (const id of ["group", "trouble"]) byId(id).addEventListener("input", ({ target }) => go({ [id]: target.value }));
byId("attention").addEventListener("input", ({ target }) => go({ attention: target.checked ? "only" : "" }));
byId("theme").addEventListener("input", ({ target }) => setTheme(target.value));
byId("fold").addEventListener("click", () => go({ fold: anyExpanded() ? "all" : "none", open: [], shut: [] }));
byId("reset").addEventListener("click", () => {
  go({ off: [] });
  focusView(); // the button is about to be hidden
});
document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (!target) return;
  if (target.matches(".close")) closeDetails();
  else if (target.dataset.copy) copy(target);
  else if (target.dataset.list) {
    lengthen(target.dataset.list, Number(target.dataset.length));
    redraw();
  } else if (target.matches("a") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    followLink(target);
  }
});
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input[type=search]");
  if (event.key === "Escape" && !byId("details").hidden) closeDetails();
  else if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) byId("placements").focus();
  else if (event.key === "ArrowDown" && isTyping) {
    draw();
    if (chosen.view === "grid") grid.enter();
    else focusView();
  } else return;
  event.preventDefault();
});

if (innerWidth <= 860 || innerHeight < 560) {
  byId("legend").open = false;
  for (const id of ["placements", "clusters"]) byId(id).placeholder = byId(id).placeholder.split(":")[0];
}
setTheme(localStorage.getItem("theme") ?? "");
followAddress(redraw);
fleet.follow(() => {
  // A tab in the background draws no frames, and its title should still tell of a lost hub.
  if (document.hidden) drawHeader(fleet, 0);
  redraw();
});
