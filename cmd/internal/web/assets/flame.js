// The dominator tree as a flame graph: each box is as wide as the memory that it retains.
import { api, bytes, card, count, h, href, later, pathLink, plural, share, table } from "./dom.js";

const rowHeight = 26;

export const flame = ({ id }) => later("Analysing the heap", async () => draw(await api("tree", { id })));

// describe says what an entry is, as in "2,500 × string".
export function describe(entry) {
  if (!entry.name) return entry.holders ? "no one root retains it" : "";
  return (entry.count > 1 ? `${count(entry.count)} × ` : "") + entry.name + (entry.guess ? "?" : "") + (entry.mixed ? " and others" : "") +
    (entry.elements ? `, ${plural(entry.elements, "element")}` : "");
}

const parentID = (id) => id.replace(/\.?\d+$/, "");

const zoom = (entry) => href("memory", { id: entry.id });

function draw({ trail, entries }) {
  const focus = trail.at(-1);
  const children = (entries ?? []).filter((entry) => parentID(entry.id) === focus.id);
  const status = h("p.status", { "aria-live": "polite" });
  const tell = (entry) => status.replaceChildren(
    h("strong", null, bytes(entry.retained_bytes)), " ", h("span.code", null, entry.path), " ", h("span.quiet", null, describe(entry)));
  tell(focus);
  return [
    card("Retained memory", graph(trail, entries ?? [], tell), status),
    card(["Within ", pathLink(focus.path, focus.addr)],
      children.length === 0 ? h("p.quiet", null, "It retains nothing but itself.") :
        table(["#Retained", "#Share", "Path", "What", ""], children.map((entry) => [
          bytes(entry.retained_bytes), share(entry.retained_bytes, focus.retained_bytes), pathLink(entry.path, entry.addr),
          describe(entry), entry.children > 0 && h("a", { href: zoom(entry) }, "zoom")]))),
  ];
}

function graph(trail, entries, tell) {
  const total = trail.at(-1).retained_bytes || 1;
  const boxes = new Map();
  const place = (entry, row, left, width) => {
    const parent = entry.id === "" ? undefined : boxes.get(parentID(entry.id));
    // Below its parent, a path needs only what it adds.
    const label = parent && entry.path.startsWith(parent.entry.path) ? entry.path.slice(parent.entry.path.length) : entry.path;
    const element = h(`a.box.${row < trail.length - 1 ? "above" : "shade" + shade(entry)}`, {
      href: zoom(entry), tabindex: -1, "aria-label": `${entry.path}, ${bytes(entry.retained_bytes)}`,
      style: { top: row * rowHeight + "px", left: 100 * left + "%", width: 100 * width + "%" },
      onmouseenter: () => tell(entry), onfocus: () => tell(entry), onkeydown: (event) => move(event, box),
    }, width > 0.04 && h("span", null, label, " ", h("small", null, bytes(entry.retained_bytes), " ", entry.name)));
    const box = { entry, element, parent, row, next: left, children: [] };
    parent?.children.push(box);
    boxes.set(entry.id, box);
    return box;
  };
  const start = trail.map((entry, row) => place(entry, row, 0, 1)).at(-1).element;
  start.tabIndex = 0;
  start.dataset.focus = "";
  for (const entry of entries) {
    const parent = boxes.get(parentID(entry.id));
    const width = entry.retained_bytes / total;
    if (parent && width >= 1 / 400) {
      place(entry, parent.row + 1, parent.next, width);
      parent.next += width;
    }
  }
  const all = [...boxes.values()];
  const height = (1 + Math.max(...all.map((box) => box.row))) * rowHeight;
  return h(".flame", { style: { height: height + "px" } }, all.map((box) => box.element));
}

// shade gives like things a like colour.
const shade = (entry) => [...entry.name].reduce((sum, c) => sum + c.codePointAt(0), 0) % 5;

function move(event, box) {
  const siblings = box.parent?.children ?? [];
  const i = siblings.indexOf(box);
  const moves = { ArrowUp: box.parent, ArrowDown: box.children[0], ArrowLeft: siblings[i - 1], ArrowRight: siblings[i + 1] };
  if (event.key in moves) {
    event.preventDefault();
    moves[event.key]?.element.focus();
  }
}
