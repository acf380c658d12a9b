// The views' links, the totals, and whether what is shown can be trusted.

import { chosen } from "./address.js";
import { byId, element, setContent, setText, withAttributes } from "./dom.js";
import { link } from "./pieces.js";
import { counted, moment, number } from "./words.js";

const STATES = { loading: "Reading", live: "Live", files: "From files", lost: "Hub lost", stopped: "Disconnected" };
export const VIEWS = { attention: "Attention", grid: "Grid", timeline: "Timeline", capacity: "Capacity" };

export function drawHeader(fleet, concerns) {
  const { state, problem, known, knownAt } = fleet;
  const trouble = {
    loading: known && "The hub is being read again.",
    lost: `The hub is lost: ${problem}.`,
    stopped: "placement ui does not answer. Is it still running, and is the way to it open? After a restart, open the new address that it prints.",
  }[state];
  const last = known && knownAt ? ` This is the last known state, from ${moment(knownAt, Date.now() / 1000)}.` : "";
  const badge = concerns > 0 && [" ", element("span", "badge", number(concerns))];
  const links = Object.entries(VIEWS).map(([view, title]) =>
    withAttributes(link([title, view === "attention" && badge], { view }), { "aria-current": view === chosen.view ? "page" : undefined }),
  );
  setContent(byId("views"), links);
  setText(byId("state"), STATES[state]);
  setText(byId("source"), fleet.tenant ? `${fleet.tenant} on ${fleet.source}` : fleet.source);
  setText(byId("totals"), known ? totals(fleet) : "");
  setText(byId("alert"), trouble ? `${trouble}${last}` : "");
  byId("alert").hidden = !trouble;
  byId("state").dataset.state = state;
  document.body.classList.toggle("stale", !fleet.isCurrent);
  document.title = `${trouble ? STATES[state] : VIEWS[chosen.view]} · placement`;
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
    ` · ${counted(clusters.length, "cluster")}`,
    those(clusters, ({ illness }) => illness, "unhealthy"),
  ].join("");
}
