// A held loss and a failover in words, for the first view and the details alike.

import { element } from "./dom.js";
import { clusterLinks, command, when } from "./pieces.js";
import { size } from "./runs.js";
import { number } from "./words.js";

export function aboutHold(placement, hold, fleet) {
  const { clusters, cause, replicas, why, until, command: release } = hold;
  const loss = replicas === null ? "Leaving " : `Falling to ${number(replicas)} on `;
  const names = clusterLinks(`held ${placement.key} ${clusters[0]}`, fleet.clustersIn(clusters));
  const reason = why.replace(/^held/, "Held").replace(/\d{4}-\d\d-\d\dT[\d:]+Z/, () => when(Math.ceil(until), fleet.now));
  return [element("p", "", loss, names, ` (${cause}).`), element("p", "", `${reason}.`), release && command(release, fleet)];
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
