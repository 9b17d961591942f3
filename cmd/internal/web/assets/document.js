// A command's report, in the words that it has on a terminal.
import { api, field, h, href, later } from "./dom.js";
import { pagedArray } from "./list.js";
import { amend, current, recall, remember } from "./place.js";

// report runs a command and shows it. Its options:
//   filter   a field keeps the rows that contain its text
//   general  it starts with the notes on the target as a whole
//   whole    "show more" shows all, since the list is never long
//   arrange  a function that puts the sections in another order
//   tail     a table without a heading starts with only its last rows, so many
export function report(waiting, command, parameters = {}, options = {}) {
  const key = command + JSON.stringify(parameters);
  const load = (limit) => api("page/" + command, { ...parameters, limit: limit ?? parameters.limit });
  return later(waiting, async () => {
    const first = await load(recall(key));
    return growing(key, first, load, parameters.limit, options);
  });
}

// growing shows a document, and loads a longer one when the user asks for what was left out.
export function growing(key, first, load, firstLimit = 20, { filter, whole, general, tail, arrange = (sections) => sections } = {}) {
  const box = h(".document");
  let doc = first;
  const more = async (button) => {
    const limit = whole ? "0" : 10 * (recall(key) ?? firstLimit);
    box.ariaBusy = "true";
    try {
      doc = await load(limit);
      remember(key, limit);
      show();
    } catch (error) {
      button.textContent = `${error.message} Try again`;
    }
    box.ariaBusy = null;
  };
  const show = () => {
    const text = filter ? current().values.filter : "";
    const sections = matching(arrange(doc.sections), text);
    const notes = general ? [...plainNotes(doc.general), ...doc.notes] : doc.notes;
    box.replaceChildren(...draw({ sections, notes }, { key: key + (text ?? ""), more, tail }));
    if (text && sections.length === 0) box.append(h("p.quiet", null, `Nothing here contains ${text}.`));
  };
  show();
  const narrow = (text) => {
    amend({ filter: text });
    show();
  };
  return [filter && h("p.tools", null, field("Filter", current().values.filter, narrow)), box];
}

export const plainNotes = (texts) => (texts ?? []).map((text) => [{ text }]);

export const textOf = (spans = []) => spans.map((span) => span.text).join("");

// matching keeps the rows of tables that contain text. Other sections stay or go whole,
// except a long run of lines, which is a list too.
function matching(sections, text) {
  if (!text) return sections;
  const has = (spans) => textOf(spans).toLowerCase().includes(text.toLowerCase());
  return sections.flatMap((section) => {
    const isList = section.blocks.every((block) => !block.indent && !block.rows);
    if (!isList && section.blocks.some((block) => has(block.spans))) return [section];
    const blocks = section.blocks
      .map((block) => (block.rows ? { ...block, rows: block.rows.filter((row) => has(row.cells.flat())) } : block))
      .filter((block) => (block.rows ? block.rows.length > 0 : has(block.spans)));
    return blocks.length > 0 ? [{ ...section, blocks }] : [];
  });
}

// draw returns the elements of a document. Its notes come first: they qualify every figure.
export function draw(doc, context) {
  const section = (s, i) => pagedArray(h(".section", { "data-alarm": s.alarm }), s.blocks,
    (b, j) => block(b, { ...context, key: `${context.key}/${i}/${j}` }), { key: `${context.key}/${i}`, length: 100 });
  const notes = doc.notes.map((note) => h("p.note", null, spans(note, context)));
  // A summary folds a long run of notes, which would hide its figures.
  const folded = context.brief && notes.length > 3 ? notes.splice(2) : [];
  return [
    ...notes,
    ...(folded.length > 0 ? [h("details.notes", null, h("summary", null, `${folded.length} more notes`), folded)] : []),
    pagedArray(h("div"), doc.sections, section, { key: context.key + "/" }),
  ];
}

const spans = (list = [], context) => list.map((span) => {
  if (span.more) return h("button.more", { onclick: (event) => context.more(event.target) }, "show more");
  if (span.absent) return h("abbr", { title: "The target has no memory at this address" }, span.text);
  return h(`${span.link ? "a" : "span"}.${span.style ?? ""}`, { href: span.link, "aria-current": span.link === location.hash && "location" },
    span.code ? h("code", null, span.text) : span.link ? breakable(span.text) : span.text);
});

// breakable lets a long path wrap before a field, and not within its name.
const breakable = (text) => text.split(/(\S{28,})/).map((word, i) =>
  (i % 2 === 0 ? word : word.split(/(?=\.[a-z_A-Z])/).map((field, j) => [j > 0 && h("wbr"), field])));

const source = (text) => text && h(".source", { title: text }, text);

function block(b, context) {
  if (b.kind === "table") return table(b, context);
  if (b.kind === "aside") return aside(b, context);
  return h("." + b.kind, { style: { marginLeft: (b.indent ?? 0) + "ch" } }, h(".text", null, spans(b.spans, context)), source(b.source));
}

function aside(b, context) {
  const link = (addr) => h("a", { href: href("value", { expr: addr }) }, addr);
  const list = pagedArray(h(".addresses"), b.addrs, link, { key: context.key });
  return h("details.aside", null, h("summary", null, textOf(b.spans)), list);
}

function table({ layout, heading, rows = [] }, context) {
  const firstText = layout.indexOf("l", layout.lastIndexOf("r"));
  const cell = (row, content, i) => {
    const percent = layout[i] === "r" && textOf(content).match(/^<?([\d.]+)%$/);
    const short = textOf(content).length <= 24;
    const address = textOf(content).startsWith("0x");
    return h(`td.${layout[i] === "r" ? "number" : "text"}.${short ? "short" : ""}.${address ? "code" : ""}`,
      { style: { paddingLeft: i === firstText && row.depth ? 2 * Math.min(row.depth, 8) + "ch" : "" } },
      percent && h("span.bar", null, h("span", { style: { width: percent[1] + "%" } })),
      spans(content, context), i === layout.length - 1 && source(row.source));
  };
  const body = pagedArray(h("tbody"), rows, (row) => h("tr", { tabindex: -1 }, row.cells.map((content, i) => cell(row, content, i))), {
    key: context.key, start: !heading && rows.length > 1.5 * context.tail ? rows.length - context.tail : 0,
    wrap: (content) => h("tr", null, h("td", { colspan: layout.length }, content)),
  });
  const title = (text, i) => h(layout[i] === "r" ? "th.number" : "th", null, text.toLowerCase());
  return h("table", null, heading && h("thead", null, h("tr", null, heading.map(title))), body);
}
