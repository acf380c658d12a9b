// An ARIA grid that keeps in the document only the cells in sight, and the active one.
//
// It draws a sheet, which has `rowKeys`, `columnKeys`, `widths`, `pinnedHeights`, `rowHeight`, `span(row, column)`,
// `cell(row, column)` and `activate(row, column)`. The first column never scrolls away, nor do the pinned rows if there
// is room for them.

import { element, setAttribute } from "./dom.js";
import { countUpTo } from "./runs.js";

const SPARE = 3;

export class Grid {
  #root;
  #head = rowGroup("head");
  #body = rowGroup("body");
  #sheet;
  #lefts = [0];
  #pinnedTops = [0];
  #active = { row: 0, column: 0 };

  constructor(root, onResize) {
    this.#root = root;
    root.append(this.#head, this.#body);
    root.addEventListener("scroll", () => this.#draw(), { passive: true });
    root.addEventListener("keydown", (event) => this.#onKey(event));
    root.addEventListener("click", (event) => this.#onClick(event));
    new ResizeObserver(onResize).observe(root);
  }

  show(sheet) {
    const follow = (keys, at) => {
      const found = sheet[keys].indexOf(this.#sheet?.[keys][at]);
      return found < 0 ? Math.min(at, sheet[keys].length - 1) : found;
    };
    this.#active = { row: follow("rowKeys", this.#active.row), column: follow("columnKeys", this.#active.column) };
    this.#sheet = sheet;
    this.#lefts = offsets(sheet.widths);
    this.#pinnedTops = offsets(sheet.pinnedHeights);
    setAttribute(this.#root, "aria-rowcount", sheet.rowKeys.length);
    setAttribute(this.#root, "aria-colcount", sheet.columnKeys.length);
    this.#head.style.width = this.#body.style.width = `${this.#lefts.at(-1)}px`;
    this.#root.style.setProperty("--names", `${sheet.widths[0]}px`);
    this.#root.classList.toggle("unpinned", !this.#covered);
    this.#head.style.height = `${this.#pinnedTops.at(-1)}px`;
    this.#body.style.height = `${(sheet.rowKeys.length - this.#pinned) * sheet.rowHeight}px`;
    this.#draw();
  }

  /** For other rows or columns, of which the old place says nothing. */
  rewind() {
    this.#active = { row: 0, column: 0 };
    this.#root.scrollTo(0, 0);
  }

  /** Brings the active cell into sight. With the keys of another, that one. */
  reveal(rowKey, columnKey) {
    const [row, column] = [this.#sheet.rowKeys.indexOf(rowKey), this.#sheet.columnKeys.indexOf(columnKey)];
    if (row > 0 && column > 0) this.#moveTo(row, column);
    else this.#moveTo(this.#active.row, this.#active.column);
  }

  /** From above, to the first Placement. */
  enter() {
    this.#root.focus();
    this.#moveTo(Math.min(this.#pinned, this.#sheet.rowKeys.length - 1), 0);
  }

  /** The height that the pinned rows take for good. */
  get #covered() {
    const height = this.#pinnedTops.at(-1);
    return height + 3 * this.#sheet.rowHeight <= this.#root.clientHeight ? height : 0;
  }

  get #pinned() {
    return this.#sheet.pinnedHeights.length;
  }

  #draw() {
    if (!this.#sheet) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#root;
    const { rowKeys, columnKeys, rowHeight } = this.#sheet;
    const { row, column } = this.#active;
    const rowAt = (y) => this.#pinned + Math.floor(y / rowHeight);
    const columnAt = (x) => countUpTo(this.#lefts, x) - 1;
    const rows = range(
      Math.max(this.#pinned, rowAt(scrollTop + this.#covered - this.#pinnedTops.at(-1)) - SPARE),
      Math.min(rowKeys.length, rowAt(scrollTop + clientHeight - this.#pinnedTops.at(-1)) + SPARE),
    );
    const columns = range(
      Math.max(0, columnAt(scrollLeft + this.#lefts[1]) - SPARE),
      Math.min(columnKeys.length, columnAt(scrollLeft + clientWidth) + SPARE),
    );
    const drawRow = (node, at) => this.#drawRow(node, at, [0, column, ...columns]);
    keep(this.#head, range(0, this.#pinned), drawRow);
    keep(this.#body, row < this.#pinned ? rows : [row, ...rows], drawRow);
    setAttribute(this.#root, "aria-activedescendant", cellId(row, this.#sheet.span(row, column)[0]));
  }

  #drawRow(node, row, columns) {
    const { pinnedHeights, rowHeight } = this.#sheet;
    setAttribute(node, "role", "row");
    setAttribute(node, "aria-rowindex", row + 1);
    node.classList.toggle("active", row === this.#active.row);
    node.style.top = `${row < this.#pinned ? this.#pinnedTops[row] : (row - this.#pinned) * rowHeight}px`;
    node.style.height = `${pinnedHeights[row] ?? rowHeight}px`;
    const firsts = columns.map((column) => this.#sheet.span(row, column)[0]);
    keep(node, firsts, (cell, column) => this.#drawCell(cell, row, column));
  }

  #drawCell(node, row, column) {
    const { role = "gridcell", look = "", label, parts = [], fill, expanded } = this.#sheet.cell(row, column);
    const [, end] = this.#sheet.span(row, column);
    const inLine = column <= this.#active.column && this.#active.column < end;
    const [left, right] = [this.#lefts[column], this.#lefts[end]];
    const classes = `${look}${inLine && column ? " in-line" : ""}${inLine && row === this.#active.row ? " active" : ""}`;
    const drawn = JSON.stringify([role, classes, label, parts, fill, expanded, left, right]);
    if (node.drawn === drawn) return;
    Object.assign(node, { drawn, id: cellId(row, column), className: classes, title: label });
    setAttribute(node, "role", role);
    setAttribute(node, "aria-label", label);
    setAttribute(node, "aria-colindex", column + 1);
    setAttribute(node, "aria-colspan", end - column > 1 ? end - column : undefined);
    setAttribute(node, "aria-expanded", expanded);
    node.style.left = `${left}px`;
    node.style.width = `${right - left}px`;
    node.style.setProperty("--fill", Math.min(fill ?? 0, 1));
    node.replaceChildren(...parts.filter(Boolean).map(span));
  }

  #onClick({ target }) {
    const cell = target.closest("[aria-colindex]");
    if (cell) this.#activate(cell.parentNode.index, cell.index);
  }

  #onKey(event) {
    if (!this.#sheet || event.altKey) return;
    const { row, column } = this.#active;
    const [first, end] = this.#sheet.span(row, column);
    const [lastRow, lastColumn] = [this.#sheet.rowKeys.length - 1, this.#sheet.columnKeys.length - 1];
    const page = Math.max(1, Math.floor((this.#root.clientHeight - this.#covered) / this.#sheet.rowHeight));
    const far = event.ctrlKey || event.metaKey;
    const target = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, first - 1],
      ArrowRight: [row, end],
      PageUp: [row - page, column],
      PageDown: [row + page, column],
      Home: [far ? 0 : row, 0],
      End: [far ? lastRow : row, lastColumn],
    }[event.key];
    if (target) this.#moveTo(clamp(target[0], 0, lastRow), clamp(target[1], 0, lastColumn));
    else if (event.key === "Enter" || event.key === " ") this.#activate(row, first);
    else return;
    event.preventDefault();
  }

  #activate(row, column) {
    this.#active = { row, column };
    this.#sheet.activate(row, column);
    this.#draw();
  }

  #moveTo(row, column) {
    const root = this.#root;
    if (column === 0 && this.#active.column > 0) root.scrollLeft = 0;
    if (row < this.#pinned && (this.#active.row >= this.#pinned || !this.#covered)) root.scrollTop = 0;
    this.#active = { row, column };
    if (column > 0) {
      const [least, most] = [this.#lefts[column + 1] - root.clientWidth, this.#lefts[column] - this.#lefts[1]];
      root.scrollLeft = clamp(root.scrollLeft, least, most);
    }
    if (row >= this.#pinned) {
      const top = this.#pinnedTops.at(-1) + (row - this.#pinned) * this.#sheet.rowHeight;
      root.scrollTop = clamp(root.scrollTop, top + this.#sheet.rowHeight - root.clientHeight, top - this.#covered);
    }
    this.#draw();
  }
}

/** Gives a parent one child for each index, in order. Children that stay are not made anew. */
function keep(parent, indexes, draw) {
  const wanted = new Set(indexes.toSorted((a, b) => a - b));
  for (const child of [...parent.children]) if (!wanted.has(child.index)) child.remove();
  let next = parent.firstChild;
  for (const index of wanted) {
    const node = next?.index === index ? next : parent.insertBefore(Object.assign(element("div"), { index }), next);
    next = node.nextSibling;
    draw(node, index);
  }
}

/** A part is a class, and a text or more parts. */
const span = ([className, content]) => element("span", className, Array.isArray(content) ? content.map(span) : content);

function rowGroup(className) {
  const group = element("div", className);
  group.setAttribute("role", "rowgroup");
  return group;
}

function offsets(sizes) {
  let sum = 0;
  return [0, ...sizes.map((size) => (sum += size))];
}

const range = (start, end) => Array.from({ length: Math.max(0, end - start) }, (_, at) => start + at);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const cellId = (row, column) => `cell-${row}-${column}`;
