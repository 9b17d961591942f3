// A tree as a flame graph: retained memory, its growth, or a recorded profile.
import { growing } from "./document.js";
import { api, card, field, h, href, later, tabs } from "./dom.js";
import { recall } from "./place.js";

const rowHeight = 24;

export const retained = (link) => view("memory", "Analysing the heap", link, "Retained memory");

export const growth = (link) => view("growth", "Comparing the heaps", link, "Growth",
  legend({ grew3: "grew", grew1: "grew a little", same: "about the same", shrank3: "shrank" }, "A box is as wide as what it retains now; what did not change is left blank."));

export const profile = (link, about) => view("profile", "Reading", link, "Profile",
  h("p.tools", null,
    about.survivors && tabs(["allocated", "survived"], link.show ?? "allocated", (show) => href("profile", { show, function: link.function })),
    field("Only stacks through a function", link.function, (text) => (location.hash = href("profile", { show: link.show, function: text })), { eager: false })),
  legend({ own0: "the program", library: "libraries", native: "C and the runtime" }));

const legend = (shades, text) => h("p.legend", null, Object.entries(shades).map(([shade, name]) => h("span", null, h("i." + shade), name)), text);

function view(name, waiting, link, title, ...tools) {
  const load = (limit) => api("flame/" + name, { ...link, limit });
  const whole = () => h("p", null, h("a", { href: href(name) }, "Show the whole graph"));
  return later(waiting, async () => {
    const flame = await load(recall(name));
    const status = h("p.status", { "aria-live": "polite" });
    const tell = (box) => status.replaceChildren(
      h("strong", null, box.amount), " ", h("span.code", null, box.title), " ", h("span.quiet", null, box.what));
    tell(flame.trail.at(-1));
    return [
      card(title, tools, graph(flame, tell), status),
      card(null, growing(name, flame.page, async (limit) => (await load(limit)).page, 50, { filter: true, general: true })),
    ];
  }, whole);
}

function graph({ trail, boxes }, tell) {
  const total = trail.at(-1).value || 1;
  const all = [];
  const place = (box, parent, left, width, shade) => {
    const row = parent ? parent.row + 1 : 0;
    const element = h("a.box." + shade, {
      href: box.link, tabindex: -1, "aria-label": `${box.title}, ${box.amount}`,
      style: { top: row * rowHeight + "px", left: 100 * left + "%", width: 100 * width + "%" },
      onmouseenter: () => tell(box), onfocus: () => tell(box), onkeydown: (event) => move(event, placed),
    }, width > 0.02 && caption(box));
    const placed = { element, parent, row, next: left, children: [] };
    parent?.children.push(placed);
    all.push(placed);
    return placed;
  };
  const focus = trail.reduce((parent, box, i) => place(box, parent, 0, 1, box.shade + (i < trail.length - 1 ? ".above" : "")), null);
  focus.element.tabIndex = 0;
  focus.element.dataset.focus = "";
  for (const box of boxes) {
    const parent = box.parent < 0 ? focus : all[trail.length + box.parent];
    const width = box.value / total;
    place(box, parent, parent.next, width, box.shade);
    parent.next += width;
  }
  const height = (1 + Math.max(...all.map((placed) => placed.row))) * rowHeight;
  return h(".scroller", null, h(".flame", { style: { height: height + "px" } }, all.map((placed) => placed.element)));
}

// caption does not repeat a type that stands for the box's name.
const caption = ({ label, amount, what = "" }) =>
  h("span", null, label, " ", h("small", null, amount, " ", what.startsWith(label) ? what.slice(label.length).replace(/^, /, "") : what.replace(` × ${label}`, " blocks")));

function move(event, placed) {
  const siblings = placed.parent?.children ?? [];
  const i = siblings.indexOf(placed);
  const moves = { ArrowUp: placed.parent, ArrowDown: placed.children[0], ArrowLeft: siblings[i - 1], ArrowRight: siblings[i + 1] };
  if (event.key in moves) {
    event.preventDefault();
    moves[event.key]?.element.focus();
  }
}
