// The page's copy of the hub, kept up to date from the server's stream of rows.

import { byName } from "./words.js";

const PLAIN_CLUSTER = { labels: {}, properties: {}, taints: [], resources: [] };

export class Fleet {
  state = "loading";
  problem = "";
  source = "";
  /** Whether a complete picture has arrived. */
  known = false;
  /** Rises when any row changes. */
  revision = 0;
  clusters = new Table(readCluster);
  placements = new Table((row) => ({ workload: {}, ...row }));
  byNumber = new Map();

  follow(onChange) {
    const stream = new EventSource("api/rows");
    let startsAfresh = true;
    stream.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      ({ state: this.state, problem: this.problem, source: this.source } = update);
      const clustersChanged = this.clusters.apply(update.clusters, startsAfresh);
      if (clustersChanged) this.byNumber = new Map(this.clusters.sorted.map((each) => [each.number, each]));
      if (this.placements.apply(update.placements, startsAfresh) || clustersChanged) this.revision++;
      this.known = (this.known && !startsAfresh) || this.isCurrent || this.byNumber.size > 0;
      startsAfresh = false;
      onChange();
    };
    stream.onerror = () => {
      startsAfresh = true;
      this.state = "stopped";
      onChange();
    };
  }

  get isCurrent() {
    return this.state === "live" || this.state === "files";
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

function readCluster(row) {
  const cluster = { ...PLAIN_CLUSTER, ...row };
  const faults = [
    cluster.deleted && "deleted",
    cluster.terminating && "terminating",
    cluster.unreadable && "its Member is invalid",
    cluster.illness && `unhealthy: ${cluster.illness}`,
  ];
  cluster.fault = faults.filter(Boolean).join(", ");
  cluster.health = cluster.fault || (cluster.unprobed ? "health unknown" : "healthy");
  cluster.traits = new Map(Object.entries({ ...cluster.properties, ...cluster.labels }));
  cluster.fullest = cluster.resources.reduce((most, each) => (most?.share >= each.share ? most : each), undefined);
  return cluster;
}
