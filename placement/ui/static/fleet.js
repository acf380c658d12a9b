// The page's copy of the hub, kept up to date from the server's stream of rows.

import { members } from "./runs.js";
import { byName } from "./words.js";

const PLAIN_CLUSTER = { labels: {}, properties: {}, taints: [], resources: [] };
const PLAIN_PLACEMENT = { holds: [], failovers: [], outages: [], replicas: {}, requests: {}, workload: {} };
const SILENCE_MILLISECONDS = 8000; // the server speaks every two seconds
const RETRY_MILLISECONDS = 1000;

export class Fleet {
  state = "loading";
  problem = "";
  source = "";
  flags = "";
  /** The one namespace that may be read, if not all may. */
  tenant = null;
  /** Whether a complete picture has arrived. */
  known = false;
  /** When it ceased to be current. */
  knownAt = null;
  /** By the server's clock, in seconds. */
  now = 0;
  /** Differs whenever an answer of the engine may. */
  revision = "";
  clusters = new Table(readCluster);
  placements = new Table(readPlacement);
  quotas = new Table((row) => ({ ...row, full: row.resources.filter(({ used, hard }) => hard > 0 ? used >= hard : used > 0) }));
  byNumber = new Map();
  #connections = 0;

  follow(onChange) {
    const socket = new WebSocket(new URL("api/rows", location).href.replace(/^http/, "ws"));
    const connection = ++this.#connections;
    let startsAfresh = true;
    const lose = () => {
      clearTimeout(silence);
      socket.onmessage = socket.onclose = null;
      socket.close();
      if (this.isCurrent) this.knownAt = this.now;
      this.state = "stopped";
      onChange();
      setTimeout(() => this.follow(onChange), RETRY_MILLISECONDS);
    };
    let silence = setTimeout(lose, SILENCE_MILLISECONDS);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      clearTimeout(silence);
      silence = setTimeout(lose, SILENCE_MILLISECONDS);
      const { clusters, placements, quotas, revision, ...status } = JSON.parse(data);
      if (!status.state) return;
      Object.assign(this, status, { revision: `${connection} ${revision}` });
      if (this.clusters.apply(clusters, startsAfresh)) this.#nameClusters();
      this.placements.apply(placements, startsAfresh);
      this.quotas.apply(quotas, startsAfresh);
      startsAfresh = false;
      onChange();
    };
  }

  get isCurrent() {
    return this.state === "live" || this.state === "files";
  }

  clustersIn(runs) {
    const found = [...members(runs)].map((number) => this.byNumber.get(number));
    return found.filter(Boolean).sort((a, b) => a.place - b.place);
  }

  /** A name that two inventories have is shown with its namespace. */
  #nameClusters() {
    const namesakes = Map.groupBy(this.clusters.sorted, ({ name }) => name);
    this.clusters.sorted.forEach((each, place) => {
      Object.assign(each, { place, label: namesakes.get(each.name).length > 1 ? each.key : each.name });
    });
    this.byNumber = new Map(this.clusters.sorted.map((each) => [each.number, each]));
  }
}

class Table {
  #rows = new Map();
  #order = [];
  #read;
  sorted = [];

  constructor(read) {
    this.#read = read;
  }

  get(key) {
    return this.#rows.get(key);
  }

  /** Returns whether that is news. */
  apply(changes, startsAfresh) {
    const entries = Object.entries(changes);
    if (!entries.length && !startsAfresh) return false;
    if (startsAfresh) this.#rows.clear();
    const reorder = startsAfresh || entries.some(([key, row]) => !row || !this.#rows.has(key));
    for (const [key, row] of entries) {
      const [namespace, name] = key.split("/");
      if (row) this.#rows.set(key, this.#read({ ...row, key, namespace, name }));
      else this.#rows.delete(key);
    }
    if (reorder) this.#order = [...this.#rows.keys()].sort(byName);
    this.sorted = this.#order.map((key) => this.#rows.get(key));
    return true;
  }
}

function readPlacement(row) {
  const placement = { ...PLAIN_PLACEMENT, ...row };
  placement.suspended = placement.current && placement.reason === "Suspended";
  placement.terminating = placement.reason === "Terminating";
  const { current, suspended, ready, holds, failovers, workload } = placement;
  placement.troubled = !suspended && Boolean(!current || !ready || holds.length || failovers.length || workload.Degraded);
  return placement;
}

function readCluster(row) {
  const cluster = { ...PLAIN_CLUSTER, ...row };
  const faults = [
    cluster.deleted && "deleted",
    cluster.terminating && "terminating",
    cluster.unreadable && "its Member is invalid",
    cluster.illness && `unhealthy: ${cluster.illness}`,
  ];
  cluster.fault = faults.filter(Boolean).join(", ");
  cluster.health = cluster.fault || (cluster.unprobed || cluster.unseen ? "health unknown" : "healthy");
  cluster.traits = new Map(Object.entries({ ...cluster.properties, ...cluster.labels }));
  for (const each of cluster.resources) each.share = each.promised / Math.max(each.promised + each.free, 0.001);
  cluster.fullest = cluster.resources.reduce((most, each) => (most?.share >= each.share ? most : each), undefined);
  return cluster;
}
