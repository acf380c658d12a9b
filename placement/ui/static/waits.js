// A held loss and a failover in words, for the first view and the details alike.

import { element } from "./dom.js";
import { clusterLinks, command, when } from "./pieces.js";
import { size } from "./runs.js";
import { counted, number } from "./words.js";

const UNLESS = { Outage: " (an unhealthy cluster leaves only for a replacement)", Replacement: ", before the new copy is up" };

export function aboutHold(placement, hold, fleet, { withTaints = true } = {}) {
  const { clusters, cause, replicas, since, gate, why, until, command: release } = hold;
  const loss = replicas === null ? "Waits to leave " : `Waits to fall to ${counted(replicas, "replica")} on `;
  const concerned = fleet.clustersIn(clusters);
  const names = clusterLinks(`held ${placement.key} ${clusters[0]}`, concerned);
  const taints = withTaints && cause === "tainted" ? new Set(concerned.flatMap((each) => each.taints.filter((it) => /^\S+:NoExecute/.test(it)))) : [];
  // With no word on what it does, the command would look like the cure.
  const effect = replicas === null ? `remove the workload from ${size(clusters) > 1 ? `these ${number(size(clusters))} clusters` : "this cluster"}` : "scale it down";
  const offer = gate === "SuspectEdit" ? `Correct the spec. Only if the edit was meant, ${effect} now:` : `To ${effect} now${UNLESS[gate] ?? ""}:`;
  const reason = why.replace(/^held/, "Held").replace(/\d{4}-\d\d-\d\dT[\d:]+Z/, () => when(Math.ceil(until), fleet.now));
  return [
    element("p", "", loss, names, ` (${cause})`, since && `, since ${when(since, fleet.now)}`, "."),
    [...taints].slice(0, 2).map((taint) => element("p", "muted", `Taint ${taint}`)),
    element("p", "", `${reason}.`),
    release && [element("p", "muted", offer), command(release, fleet)],
  ];
}

export function aboutFailover(placement, { clusters, cause, at }, fleet) {
  const names = clusterLinks(`due ${placement.key} ${clusters[0]}`, fleet.clustersIn(clusters));
  const state = cause === "unhealthy" ? [names, size(clusters) > 1 ? " are unhealthy." : " is unhealthy."] : ["The workload is Degraded on ", names, "."];
  const time =
    at > fleet.now
      ? ` A failover is due at ${when(at, fleet.now)}.`
      : ` A failover has been due since ${when(at, fleet.now)}: ${placement.message}`;
  return element("p", "", state, time);
}
