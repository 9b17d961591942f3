// The value browser: a tree that loads as it opens, and beside it the selected block.
import { api, bytes, card, count, h, href, later, notes, pathLink, plural, report, table, tabs, valueLink } from "./dom.js";
import { matches } from "./search.js";

export const value = (link) => (link.expr ? browser(link) : globals());

const globals = () => card("Top-level values", later("Listing", async () => {
  const most = 500;
  const all = (await report("globals")).globals;
  const list = h("div");
  const show = (text) => {
    const found = all.filter((g) => g.path.toLowerCase().includes(text.toLowerCase()));
    list.replaceChildren(
      table(["Name", "Type", "Value"], found.slice(0, most).map((g) => [valueLink(g.path), h("span.code.quiet", null, g.type), h("span.code", null, g.text)])),
      ...notes(found.length > most ? [`And ${count(found.length - most)} more: type part of a name.`] : []));
  };
  show("");
  return [h("p", null, h("input", { "aria-label": "Filter", placeholder: "Filter by name", oninput: (event) => show(event.target.value) })), list];
}));

function browser({ expr, path = "", raw }) {
  const detail = h(".detail");
  const load = (at, from) => api("value", { expr, raw, path: at, from });

  let pending;
  const select = (item) => {
    tree.querySelectorAll("[aria-selected]").forEach((other) => other.removeAttribute("aria-selected"));
    item.setAttribute("aria-selected", "true");
    // Holding an arrow key passes over many rows; only where it rests is looked up.
    clearTimeout(pending);
    pending = setTimeout(() => {
      if (!tree.isConnected) return;
      history.replaceState(null, "", href("value", { expr, raw, path: item.dataset.path }));
      detail.replaceChildren(later("Reading", async () => block(await load(item.dataset.path))));
    }, 80);
  };

  const toggle = async (item, open) => {
    if (!item.hasAttribute("aria-expanded")) return;
    item.setAttribute("aria-expanded", open);
    if (open && !item.querySelector("ul")) await fill(item.appendChild(h("ul", { role: "group" })), item.dataset.path, 0);
  };

  const fill = async (group, at, from) => {
    const page = await load(at, from);
    const rows = page.children.map((node, i) => row(node, [at, from + i].filter((part) => part !== "").join(".")));
    const next = from + rows.length;
    const more = async () => {
      button.remove();
      (await fill(group, at, next))[0]?.focus();
    };
    const left = page.length > next ? count(page.length - next) + " more" : "more";
    const button = h("li.more", { role: "treeitem", tabindex: -1, onclick: more }, h(".row", null, "… " + left));
    group.append(...rows, ...(page.more ? [button] : []));
    return rows;
  };

  const row = (node, at) => {
    const item = h("li", {
      role: "treeitem", tabindex: -1, "data-path": at, "aria-expanded": node.length !== 0 && "false", onfocus: () => select(item),
    }, h(".row", { onclick: () => toggle(item, item.ariaExpanded !== "true") },
      h("span.label", null, node.label), h("span.summary" + (node.kind === "invalid" ? ".error" : ""), null, node.summary)));
    return item;
  };

  const keys = (event) => {
    const item = event.target;
    const visible = [...tree.querySelectorAll("li")].filter((other) => other.offsetParent);
    const step = (by) => visible[visible.indexOf(item) + by]?.focus();
    const open = item.ariaExpanded === "true";
    const action = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      ArrowRight: () => (open ? step(1) : toggle(item, true)),
      ArrowLeft: () => (open ? toggle(item, false) : item.parentElement.closest("li")?.focus()),
      Enter: () => item.firstChild.click(),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  };

  const tree = h("ul.tree", { role: "tree", "aria-label": expr, onkeydown: keys });

  // reveal opens the tree down to the linked row, starting each level at the page that holds it.
  const reveal = async () => {
    let item = tree.appendChild(row(await load(""), ""));
    item.tabIndex = 0;
    for (const index of path ? path.split(".").map(Number) : []) {
      const from = index - (index % 50);
      item.setAttribute("aria-expanded", "true");
      item = (await fill(item.appendChild(h("ul", { role: "group" })), item.dataset.path, from))[index - from] ?? item;
    }
    await toggle(item, true);
    item.dataset.focus = "";
    select(item);
    return tree;
  };

  const views = tabs(["by type", "raw"], raw ? "raw" : "by type", (choice) => href("value", { expr, raw: choice === "raw" && 1 }));
  return h(".columns", null, card("Value", views, later("Reading", reveal)), detail);
}

function block(page) {
  return [
    card("Selected", h("pre", null, page.text), notes(page.guess && [`Guessed from its shape: ${page.guess}.`])),
    page.addr && [
      card("In memory", later("Reading", async () => picture(await report("explain", { arg: page.addr })))),
      card("Why it is alive", later("Analysing the heap", async () => reasons(await report("why", { arg: page.addr })))),
    ],
  ];
}

function picture(p) {
  const word = (cell) => (cell.meaning.includes("-> ") ? valueLink("0x" + cell.word.replace(/^0+/, ""), cell.word) : cell.word);
  const rows = p.words.map((cell) => [cell.addr, word(cell), cell.role, cell.meaning]);
  if (p.omitted) rows.splice(-1, 0, ["", "…", "", plural(p.omitted, "more word")]);
  return [
    h("p", null, p.summary, p.region && h("span.quiet", null, "; " + p.region)),
    h(".bits", null, (p.bits ?? []).map((f) => h("div", null, h("small", null, `${f.name}, bits ${f.high}–${f.low}`), f.meaning))),
    h(".code.words", null, table(["Address", "Word", "Role", "Meaning"], rows)),
  ];
}

function reasons(why) {
  const hop = (step) => h("li", null, valueLink(step.addr, step.step), step.times > 1 && ` × ${count(step.times)}`, " ", h("span.quiet", null, step.name));
  return [
    why.retained_bytes > 0 && h("p", null, `It retains ${bytes(why.retained_bytes)}.`),
    !why.reachable && !why.block.static && h("p", null, why.complete
      ? "No root reaches it: it is garbage that has not been collected yet."
      : "No root that could be followed reaches it. The analysis is incomplete, so it may be live."),
    why.block.static && h("p", null, "It is static data, which is never collected."),
    (why.paths ?? []).map((path) => [h("h3", null, pathLink(path.path)), h("ol.hops", null, path.hops.map(hop))]),
    h("h3", null, "Referrers"),
    matches(why.referrers),
  ];
}
