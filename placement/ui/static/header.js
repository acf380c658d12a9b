// The totals, and whether what is shown can be trusted.

import { byId, setText } from "./dom.js";
import { counted, number } from "./words.js";

const STATES = { loading: "Reading the hub", live: "Live", files: "From files", lost: "Hub lost", stopped: "Disconnected" };

export function drawHeader(fleet) {
  const { state, problem, known } = fleet;
  const trouble = {
    lost: `The hub is lost: ${problem}.`,
    stopped: "placement ui does not answer. Is it still running?",
  }[state];
  setText(byId("state"), STATES[state]);
  setText(byId("source"), fleet.source);
  setText(byId("totals"), known ? totals(fleet) : "");
  setText(byId("alert"), trouble ? `${trouble}${known ? " This is the last known state." : ""}` : "");
  byId("alert").hidden = !trouble;
  byId("state").dataset.state = state;
  document.body.classList.toggle("stale", !fleet.isCurrent);
  document.title = trouble ? `${STATES[state]} · placement` : "placement";
}

function totals(fleet) {
  const placements = fleet.placements.sorted;
  const clusters = fleet.clusters.sorted.filter(({ deleted }) => !deleted);
  const those = (all, test, what) => {
    const count = all.filter(test).length;
    return count ? `, ${number(count)} ${what}` : "";
  };
  return [
    counted(placements.length, "Placement"),
    those(placements, ({ ready, suspended }) => !ready && !suspended, "not ready"),
    those(placements, ({ suspended }) => suspended, "suspended"),
    those(placements, ({ held }) => held, "with losses held"),
    ` · ${counted(clusters.length, "cluster")}`,
    those(clusters, ({ illness }) => illness, "unhealthy"),
  ].join("");
}
