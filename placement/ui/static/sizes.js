// Sizes that fit every name in full, as names often differ only at their ends.

import { printable } from "./dom.js";

const LINE = 15;
const pen = document.createElement("canvas").getContext("2d");
const widths = new Map();

/** In bold, which leaves some room to spare. */
function widthOf(text) {
  if (!widths.has(text)) {
    if (!widths.size) pen.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
    widths.set(text, Math.ceil(pen.measureText(printable(text)).width));
  }
  return widths.get(text);
}

const longest = (texts) => texts.reduce((most, text) => Math.max(most, widthOf(text)), 0);
/** A line that wraps ends short by up to one letter. */
const linesFor = (width, room) => (width <= room ? 1 : Math.ceil(width / (room - 10)));

export function sizesOf(placements, columns) {
  const [narrow, low] = [innerWidth < 600, innerHeight < 560];
  const beside = narrow ? 62 : 104; // the signs and the count
  const name = longest(placements.map(({ key }) => key));
  const names = Math.round(Math.min(Math.max(name + beside, narrow ? 150 : 220), narrow ? 180 : Math.min(400, innerWidth * 0.3)));
  const labels = columns.all.flatMap(({ cluster }) => cluster?.label ?? []);
  const upright = Math.max(40, Math.min(longest(labels), low ? 72 : narrow ? 90 : 130));
  const widthOfCluster = ({ label }) => Math.max(38, linesFor(widthOf(label), upright) * LINE + 6);
  const widthOfSum = ({ name: title, expanded, clusters }) =>
    Math.max(expanded ? 64 : 124, Math.min(widthOf(title), 480) + 30 - (expanded ? 38 * clusters.length : 0));
  return {
    widths: [names, ...columns.all.map(({ group, cluster }) => (cluster ? widthOfCluster(cluster) : widthOfSum(group)))],
    rowHeight: Math.max(low ? 28 : 34, linesFor(name, names - beside) * LINE + 6),
    heights: { group: low ? 24 : 32, names: upright + 12, strip: low ? 24 : 29 },
  };
}
