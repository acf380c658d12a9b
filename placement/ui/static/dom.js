// Data reaches the document only as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) if (child) made.append(child);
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
  const [olds, news] = [[...node.childNodes], [...fresh.childNodes]];
  for (const surplus of olds.slice(news.length)) surplus.remove();
  news.forEach((child, at) => (olds[at] ? patch(olds[at], child) : node.append(child)));
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeName !== fresh.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(fresh);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    setAttribute(node, name, fresh.getAttribute(name) ?? undefined);
  }
  patchChildren(node, fresh);
}
