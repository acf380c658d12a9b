// The address holds all that the user has chosen, so that a reload, Back and a link show the same.

const DEFAULTS = {
  view: "attention",
  placements: "",
  clusters: "",
  group: "",
  attention: "",
  fold: "", // "all" or "none"; with neither, by the size of the fleet
  open: [], // groups that differ from that
  shut: [],
  placement: "", // the details
  cluster: "",
  in: "",
  trouble: "outage",
  off: [], // clusters, and whole groups as key=value
};
const CHOICES = {
  view: ["attention", "grid", "timeline", "capacity"],
  trouble: ["outage", "drain", "deletion"],
  fold: ["all", "none"],
};

export const NO_DETAILS = { placement: "", cluster: "", in: "" };

export const chosen = {};
let onChange;
let typingIn;

export function followAddress(listener) {
  onChange = listener;
  addEventListener("popstate", () => {
    typingIn = undefined;
    read();
  });
  read();
}

export function addressWith(changes) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...chosen, ...changes })) {
    if (value !== DEFAULTS[name]) for (const each of [value].flat()) query.append(name, each);
  }
  return `#${query}`.replaceAll("%2F", "/").replaceAll("%3D", "=");
}

export function visit(address) {
  typingIn = undefined;
  if (address !== addressWith({})) history.pushState(null, "", address);
  read();
}

export const go = (changes) => visit(addressWith(changes));

/** All that is typed into one field is one step back. */
export function type(name, text) {
  history[typingIn === name ? "replaceState" : "pushState"](null, "", addressWith({ [name]: text }));
  typingIn = name;
  read();
}

function read() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    const value = Array.isArray(usual) ? query.getAll(name) : (query.get(name) ?? usual);
    chosen[name] = CHOICES[name] && !CHOICES[name].includes(value) ? usual : value;
  }
  onChange();
}
