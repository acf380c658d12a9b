// What is promised, against each team's quotas and each cluster's capacity.

import { element } from "./dom.js";
import { clusterLink, facts, first, inLine, link, table, usage } from "./pieces.js";
import { amount, byName, counted } from "./words.js";

const SOURCES = { stated: "stated in its Member", reported: "reported by its agent", stale: "a stale report" };

export const sourceOf = ({ capacity }) => SOURCES[capacity] ?? "unknown";

export function overdraft({ fullest, grows }) {
  if (!(fullest?.share > 1)) return "";
  return grows
    ? "More is promised than its nodes have now, as its autoscaler can add nodes."
    : "More is promised than it has: its capacity has fallen, or other pods have taken the room.";
}

export const balances = ({ resources, grows }) =>
  resources.map(({ name, promised, free }) => [name, usage(name, promised, Math.max(0, promised + free), { alarming: free < 0 && !grows })]);

/** Amounts by resource: for each team, and for each team on each cluster's number. */
function promises(placements, numbers) {
  const [byTeam, byCluster] = [new Map(), new Map()];
  const within = (map, key) => map.get(key) ?? map.set(key, new Map()).get(key);
  for (const { namespace, requests, replicas } of placements) {
    for (const [resource, each] of Object.entries(requests)) {
      for (const [number, count] of Object.entries(replicas)) {
        if (!count || !numbers.has(+number)) continue;
        for (const sums of [within(byTeam, namespace), within(within(byCluster, +number), namespace)]) {
          sums.set(resource, (sums.get(resource) ?? 0) + each * count);
        }
      }
    }
  }
  return { byTeam, byCluster };
}

const sumsIn = (sums) => [...(sums ?? [])].sort(([a], [b]) => byName(a, b)).map(([name, value]) => [name, amount(name, value)]);
const teamLink = (team) => link(team, { view: "capacity", placements: `${team}/` });
const none = (text) => element("span", "muted", text);

export function capacity(fleet, { placements, clusters, narrowed }) {
  const { byTeam, byCluster } = promises(placements, new Set(clusters.map(({ number }) => number)));
  const quotas = Map.groupBy(fleet.quotas.sorted, ({ namespace }) => namespace);
  const shown = new Set(placements.map(({ namespace }) => namespace));
  const teams = [...new Set([...byTeam.keys(), ...quotas.keys()])].filter((each) => !narrowed.placements || shown.has(each));
  const fullness = (team) => Math.max(0, ...(quotas.get(team) ?? []).flatMap(({ resources }) => resources.map(({ used, hard }) => used / hard || 0)));
  teams.sort((a, b) => fullness(b) - fullness(a) || byName(a, b));
  const measured = clusters.filter(({ number, resources }) => byCluster.has(number) || (resources.length && !narrowed.placements));
  measured.sort((a, b) => (b.fullest?.share ?? 0) - (a.fullest?.share ?? 0));
  const unknown = clusters.filter(({ capacity: source, deleted }) => !source && !deleted).length;
  const note = fleet.tenant
    ? "Quotas and the clusters' capacity are not yours to read. A Placement that a quota holds back says so in Attention."
    : unknown > 0 && `Nothing is known of the capacity of ${counted(unknown, "cluster")}: it takes an agent, or spec.capacity in a Member.`;
  return [
    section("By team", ["Namespace", "Promised", "Quota"], teams, (team) => teamRow(team, byTeam.get(team), quotas.get(team), fleet)),
    section("By cluster", ["Cluster", "Promised, of its capacity", "To whom"], measured, (each) => clusterRow(each, byCluster.get(each.number))),
    note && element("p", "muted note", note),
  ];
}

function section(title, headings, items, rowOf) {
  const [shown, rest] = first(title, items, 50);
  const body = items.length ? [table(title, headings, shown.map(rowOf)), rest] : element("p", "muted", "Nothing is promised.");
  return element("section", "", element("h2", "", title), body);
}

function teamRow(team, sums, quotas, fleet) {
  const limits = quotas?.map(({ grant, resources, full }) => [
    facts(resources.map((each) => [each.name, usage(each.name, each.used, each.hard, { alarming: full.includes(each) })])),
    element("p", "muted", `under ${grant}`),
  ]);
  return [teamLink(team), sums ? facts(sumsIn(sums)) : none("nothing"), limits ?? none(fleet.tenant ? "unknown" : "none")];
}

function clusterRow(cluster, teams = new Map()) {
  const remark = cluster.capacity === "stale" ? "Its agent's report is stale." : overdraft(cluster);
  const share = ([team, sums]) => [teamLink(team), none(` ${sumsIn(sums).map(([name, value]) => `${value} ${name}`).join(" + ")}`)];
  return [
    clusterLink(cluster),
    cluster.resources.length ? [facts(balances(cluster)), remark && element("p", "muted", remark)] : none("unknown"),
    teams.size ? inLine(`teams ${cluster.key}`, [...teams], 4, share) : none("nobody"),
  ];
}
