// The panel that sums up a what-if.

import { chosen } from "./address.js";
import { element } from "./dom.js";
import { clusterLinks, first, mark, placementLink } from "./pieces.js";
import { CHANGES } from "./what-if.js";
import { counted, number } from "./words.js";

const SUPPOSED = { outage: "down", drain: "drained", deletion: "deleted" };

const stays = ({ change }) => change === "stay";
const changes = ({ moves }) => !moves.every(stays);

export function headline({ off, question: { answer, error } }, fleet) {
  const supposed = `With ${counted(off.size, "cluster")} ${SUPPOSED[chosen.trouble]}`;
  if (error) return `No answer: ${error}`;
  if (!answer) return `${supposed}: deciding…`;
  const count = (test) => Object.values(answer.placements).filter(test).length;
  const [changed, staying] = [count(changes), count(({ moves }) => moves.some(stays))];
  const [unsatisfied, already] = [count((each) => each.unsatisfied), count((each) => each.already)];
  // A file has no status as a rule, so only a hub tells that nothing probes a cluster.
  const unprobed = chosen.trouble === "outage" && fleet.state !== "files" ? [...off].filter((key) => fleet.clusters.get(key).unprobed) : [];
  const sentences = [
    `${supposed}, ${changed ? `${counted(changed, "Placement")} would change` : "nothing would move"}.`,
    staying && `${number(staying)} would stay there.`,
    unsatisfied > already && `${number(unsatisfied - already)} would become unsatisfied.`,
    already && `${number(already)} would still be unsatisfied.`,
    !unsatisfied && (changed || staying) && "None would be unsatisfied.",
    unprobed.length && `In a real outage nothing fails over from ${unprobed.length > 1 ? `${number(unprobed.length)} of them` : unprobed[0]}, with no health condition.`,
  ];
  return sentences.filter(Boolean).join("\n");
}

/** What the trouble would break comes first, and what is broken without it last. */
const rank = ({ unsatisfied, already, moves }) => (!moves.length && already ? 3 : unsatisfied ? 0 : moves.some(stays) ? 1 : 2);

export function outcomes({ question: { answer } }, fleet) {
  const worstFirst = Object.entries(answer?.placements ?? {}).sort(([, a], [, b]) => rank(a) - rank(b));
  const [shown, rest] = first("outcomes", worstFirst, 40);
  const listed = shown.map(([key, { unsatisfied, already, message, moves }]) => {
    const [some, others] = first(`moves ${key}`, moves, 8);
    return [
      element("h3", "", placementLink(key)),
      unsatisfied && element("p", "problem", `${already ? "Still unsatisfied" : "Unsatisfied"}: ${message}`),
      element("ul", "changes", some.map((move, at) => moveItem(`move ${key} ${at}`, move, fleet))),
      others,
    ];
  });
  return [listed, rest];
}

function moveItem(id, { change, why, clusters }, fleet) {
  const { look, sign, phrase } = CHANGES[change];
  // A loss that is only supposed has nothing to release.
  const reason = why.replace(/; to let go: .*/, "");
  const remark = element("span", "muted", ` ${phrase}`, reason && `: ${reason}`);
  return element("li", "", mark(look, sign), element("span", "", clusterLinks(id, fleet.clustersIn(clusters), 4), remark));
}
