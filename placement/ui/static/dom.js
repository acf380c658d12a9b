// Data reaches the document only as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** As the commands print them. A control character could hide text, or turn the words after it round. */
export const printable = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (sign) => (sign === "\n" ? "\\n" : `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`));

/** Names what a node is about. When a list changes, focus and a selection then stay with it, and not with its place. */
export const keyed = (key, node) => withAttributes(node, { "data-key": key });

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) if (child) made.append(typeof child === "string" ? printable(child) : child);
  return made;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) setAttribute(node, name, value);
  return node;
}

// These leave alone what is already right, so that a screen reader does not repeat it, and focus and a selection survive.

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setAttribute(node, name, value) {
  if (value === undefined) node.removeAttribute(name);
  else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
}

export const setContent = (node, ...children) => patchChildren(node, element("div", "", ...children));

function patchChildren(node, fresh) {
  const kindOf = (child) => `${child.nodeName} ${child.dataset?.key}`;
  const olds = Map.groupBy(node.childNodes, kindOf);
  const pairs = [...fresh.childNodes].map((child) => [olds.get(kindOf(child))?.shift(), child]);
  for (const surplus of [...olds.values()].flat()) surplus.remove();
  let next = node.firstChild;
  for (const [old, child] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? child, next);
    if (old) patch(old, child);
  }
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(fresh);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    setAttribute(node, name, fresh.getAttribute(name) ?? undefined);
  }
  patchChildren(node, fresh);
}
