// What the views and the panels are made of.

import { NO_DETAILS, addressWith } from "./address.js";
import { element, keyed, withAttributes } from "./dom.js";
import { amount, moment, number, percent, relative } from "./words.js";

const lengths = new Map(); // of the lists that the user has asked more of

export const link = (text, changes, className = "") => withAttributes(element("a", className, text), { href: addressWith(changes) });

export const placementLink = (key) => keyed(key, link(key, { ...NO_DETAILS, placement: key }));

export const clusterLink = ({ key, label }) => keyed(key, link(label, { ...NO_DETAILS, cluster: key }, "unbroken"));

export const button = (text, attributes) => withAttributes(element("button", "", text), { type: "button", ...attributes });

export const mark = (look, sign) => withAttributes(element("span", `mark small ${look}`, sign), { "aria-hidden": true });

export const lengthOf = (id, usual) => lengths.get(id) ?? usual;

export const lengthen = (id, length) => lengths.set(id, length);

/** Offers the rest of a list, in steps that a browser can draw. */
export function more(id, shown, total) {
  const step = Math.min(total - shown, Math.max(500, shown));
  const text = step < total - shown ? `Show ${number(step)} more of ${number(total)}` : `Show all ${number(total)}`;
  return step > 0 && button(text, { class: "more", "data-list": id, "data-length": shown + step });
}

export function first(id, items, usual) {
  const shown = items.slice(0, lengthOf(id, usual));
  return [shown, more(id, shown.length, items.length)];
}

export function inLine(id, items, usual, draw) {
  const [shown, rest] = first(id, items, usual);
  return element("span", "", shown.map((each, at) => [at > 0 && ", ", draw(each)]), rest && [" ", rest]);
}

export const clusterLinks = (id, clusters, usual = 6) => inLine(id, clusters, usual, clusterLink);

export const when = (seconds, now) => `${moment(seconds, now)} (${relative(seconds, now)})`;

export function command(text, { flags }) {
  const whole = flags ? `${text} ${flags}` : text;
  const copy = button("Copy", { "data-copy": whole, "aria-label": `Copy ${whole}` });
  return keyed(whole, element("div", "command", element("code", "", whole), copy));
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return element("dl", "", known.map(([name, value]) => [element("dt", "", name), element("dd", "", value || "0")]));
}

/** The text says it all, so the bar is only for the eye. */
export function usage(resource, used, limit, { alarming = used > limit } = {}) {
  const share = used / Math.max(limit, 0.001);
  const bar = withAttributes(element("meter", alarming ? "over" : ""), { value: Math.min(share, 1), "aria-hidden": true });
  const text = `${amount(resource, used)} of ${amount(resource, limit)}`;
  return element("span", "usage", bar, element("span", "", text, element("span", "muted", ` (${percent(share)})`)));
}

export function table(label, headings, rows) {
  const cells = (row) => row.map((cell, at) => withAttributes(element(at ? "td" : "th", "", cell), { "data-heading": headings[at] }));
  const head = element("thead", "", element("tr", "", headings.map((text) => element("th", "", text))));
  const body = element("tbody", "", rows.map((row) => keyed(row[0].textContent, element("tr", "", cells(row)))));
  return withAttributes(element("table", "", head, body), { "aria-label": label });
}
