// The value browser: a tree, and beside it the selected block.
import { draw, report } from "./document.js";
import { api, card, count, h, href, later, query, tabs } from "./dom.js";
import { amend, current, recall, remember } from "./place.js";
import { globals } from "./reports.js";
import { valueTree } from "./tree.js";

export const value = (link, about) => (link.expr ? browser(link, about) : globals(link));

// The link names the selected row by "at", the names that lead to it. Older links have "path".
function browser({ expr, path = "", raw, filter: text = "", depth = 0 }, about) {
  const detail = h(".detail");
  let pending;
  let filtered = text ? current().list("at").slice(0, depth) : null;
  const onSelect = ({ numbers, names }) => {
    const within = filtered?.every((name, i) => names[i] === name);
    amend({ at: names, path: null, ...(within ? {} : { filter: null, depth: null }) });
    // Holding an arrow key passes over many rows; only where it rests is looked up.
    clearTimeout(pending);
    detail.ariaBusy = "true";
    pending = setTimeout(() => {
      const where = { expr, raw, path: numbers.join(".") };
      if (detail.isConnected) detail.replaceChildren(later("Reading", async () => selected(await api("value", { ...where, brief: 1, count: "0" }), where, about)));
      detail.ariaBusy = null;
    }, 80);
  };
  const onFilter = (names, typed) => {
    filtered = typed ? names : null;
    amend({ at: names, filter: typed, depth: typed && names.length });
  };
  const tree = async () => {
    const at = current().list("at");
    const numbers = at.length > 0 ? await api("locate", { expr, raw, at }) : path.split(".").filter(Boolean).map(Number);
    const content = await valueTree({ expr, raw, path: numbers, filter: { depth: Number(depth), text }, onSelect, onFilter });
    return h(".scroller.values", { "data-scroll": recall("tree"), onscrollend: (event) => remember("tree", event.target.scrollTop) }, content);
  };
  const help = () => [at(expr), h("pre.help", null, about.help)];
  const at = (start) => current().list("at").length > 0 && h("p", null, h("a", { href: href("value", { expr: start, raw }) }, "Show " + start));
  const views = tabs(["by type", "raw"], raw ? "raw" : "by type", (choice) => href("value", { expr, raw: choice === "raw" && 1 }));
  return h(".columns", null, card("Value", views, later("Reading", tree, help)), detail);
}

function selected(page, where, about) {
  const inHeap = page.addr && page.kind !== "foreign" && about.views.includes("memory");
  // A word that is no value may still lie in something.
  const explained = page.addr ?? (page.kind === "invalid" && page.expr);
  const download = h("a.export", { href: "api/export" + query(where), download: "" }, "Export");
  return [
    card([h("span.code", null, page.expr ?? "Selected"), download], page.expr
      ? h(".code.printed", null, report("Reading", "print", { arg: page.expr, raw: where.raw && "true" }))
      : [h("pre", null, page.text), page.guess && h("p.note", null, "guessed from the shape: " + page.guess)]),
    inHeap && holders(page),
    explained && about.reports?.includes("explain") && card("In memory", words(explained, 24)),
  ];
}

// holders says what keeps a block. An invalid value has that only if it is a damaged block that is reachable.
function holders({ addr, kind }) {
  const parameters = { arg: addr, limit: 5 };
  const why = () => card("Why it is alive", report("Analysing the heap", "why", parameters, { tail: 8 }));
  return kind === "invalid" ? later("Analysing the heap", () => api("page/why", parameters).then(why, () => null)) : why();
}

function words(expr, limit) {
  const box = later("Reading", async () => picture(await api("words", { expr, limit }), () => box.replaceWith(words(expr, 10 * limit))));
  return box;
}

function picture(p, more) {
  const word = (cell) => (cell.link ? h("a", { href: cell.link }, cell.word) : cell.word);
  const row = (...cells) => h("tr", null, cells.map((cell) => h("td", null, cell)));
  const rows = (p.words ?? []).map((cell) => row(word(cell), cell.role, cell.meaning));
  if (p.omitted) rows.splice(-1, 0, row(h("button.more", { onclick: more }, `… ${count(p.omitted)} more`), "", ""));
  return [
    draw(p.heading, { key: "words" }),
    h(".bits", null, (p.bits ?? []).map((f) => h("div", null, h("small", null, `${f.name}, bits ${f.high}–${f.low}`), f.meaning))),
    h("table.code.words", null, h("tbody", null, rows)),
  ];
}
