// A value as a tree that loads as it opens.
import { api, count, failure, field, h, query } from "./dom.js";
import { paged, pageLength } from "./list.js";

// A row's place is its path, the numbers of the children that lead to it, and its names for them.
const placeOf = new WeakMap();

// valueTree resolves to the tree, open down to the row with the child numbers in path.
// onSelect hears of each row that is selected, and onFilter of each change of a filter.
// filter is {depth, text}: that of the list so deep on the way to that row.
export async function valueTree({ expr, raw, path, filter, onSelect, onFilter }) {
  const where = (numbers) => ({ expr, raw, path: numbers.join(".") });
  const tree = h("ul.tree", { role: "tree", "aria-label": expr, onkeydown: (event) => keys(event) });

  // Only the selected row is a stop for Tab, so that Shift+Tab leaves the tree.
  const select = (item) => {
    for (const other of tree.querySelectorAll("[aria-selected]")) {
      other.removeAttribute("aria-selected");
      other.tabIndex = -1;
    }
    item.setAttribute("aria-selected", "true");
    item.tabIndex = 0;
    onSelect(placeOf.get(item));
  };

  const row = (node, place) => {
    const item = h("li", { role: "treeitem", tabindex: -1, "aria-expanded": node.length !== 0 && "false", onfocus: () => select(item) },
      h(".row", { onclick: () => toggle(item, item.ariaExpanded !== "true") },
        h("span.label", null, node.label), h("span.summary" + (node.kind === "invalid" ? ".red" : ""), null, node.summary)));
    placeOf.set(item, { ...place, node });
    return item;
  };

  // fill lists the children of a row from the page that holds child number at, and resolves to that child.
  const fill = async (item, at, text) => {
    const { numbers, names } = placeOf.get(item);
    const load = async (from, most) => {
      const page = await api("value", { ...where(numbers), brief: 1, from, count: most, filter: text });
      const items = page.children.map((node) => row(node, { numbers: [...numbers, node.index], names: [...names, node.name] }));
      return { items, next: page.next, more: page.more, total: text ? 0 : page.length };
    };
    const group = item.querySelector(":scope > ul");
    const start = text ? 0 : at - (at % pageLength);
    const items = await paged(group, { key: `tree/${numbers}/${text}`, load, start, wrap: (content) => h("li.control", { role: "none" }, content) });
    if (group.childElementCount === 0 && text) group.append(h("li.control.quiet", { role: "none" }, `No element contains ${text}.`));
    return items.find((child) => placeOf.get(child).node.index === at);
  };

  const tools = (item, text) => {
    const { node, numbers, names } = placeOf.get(item);
    const complaint = h("span");
    const attempt = (work) => async (typed) => {
      item.ariaBusy = "true";
      complaint.replaceChildren();
      await work(typed.trim()).catch((error) => complaint.replaceChildren(failure(error)));
      item.ariaBusy = null;
    };
    const narrow = field("Filter", text, attempt(async (typed) => {
      await fill(item, 0, typed);
      onFilter(names, typed);
    }));
    const go = field(node.keyed ? "Go to a key or index" : "Go to an index", "", attempt(async (typed) => {
      const [at] = await api("locate", { ...where(numbers), at: typed || "0" });
      narrow.value = "";
      onFilter(names, "");
      (await fill(item, at, ""))?.focus();
    }), { eager: false });
    return h(".tools", null, node.length > 0 && h("span.quiet", null, count(node.length), " elements"), go, narrow, h("a.export", { href: "api/export" + query(where(numbers)), download: "" }, "Export"), complaint);
  };

  const open = (item, at = 0, text = "") => {
    const { length } = placeOf.get(item).node;
    item.ariaExpanded = "true";
    item.replaceChildren(item.firstChild, ...(length < 0 || length > 20 ? [tools(item, text)] : []), h("ul", { role: "group" }));
    return fill(item, at, text);
  };

  const toggle = async (item, wanted) => {
    if (!item.hasAttribute("aria-expanded")) return;
    item.ariaExpanded = String(wanted);
    if (!wanted || item.querySelector(":scope > ul")) return;
    item.ariaBusy = "true";
    await open(item).catch((error) => item.replaceChildren(item.firstChild, failure(error)));
    item.ariaBusy = null;
  };

  const keys = (event) => {
    const item = event.target;
    if (item.matches("input, a")) return;
    const stops = [...tree.querySelectorAll("[role=treeitem], button")].filter((other) => other.offsetParent);
    const step = (by) => stops[stops.indexOf(item) + by]?.focus();
    const isOpen = item.ariaExpanded === "true";
    const action = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      ArrowRight: () => (isOpen ? step(1) : toggle(item, true)),
      ArrowLeft: () => (isOpen ? toggle(item, false) : item.parentElement.closest("[role=treeitem]")?.focus()),
      Enter: () => (item.matches("button") ? item : item.firstChild).click(),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  };

  const filterAt = (depth) => (depth === filter.depth ? filter.text : "");
  let item = tree.appendChild(row(await api("value", { ...where([]), brief: 1, count: "0" }), { numbers: [], names: [] }));
  for (const [depth, at] of path.entries()) {
    // A row that its list's filter hides, or puts on a later page, is shown without the filter.
    const child = (await open(item, at, filterAt(depth))) ?? (await open(item, at));
    if (!child) throw new Error(`${expr} has no element ${path.slice(0, depth + 1).join(".")}`);
    item = child;
  }
  if (item.hasAttribute("aria-expanded")) await open(item, 0, filterAt(path.length));
  item.dataset.focus = "";
  select(item);
  return tree;
}
