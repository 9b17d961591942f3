// Building blocks for the views. The target's text enters the page only through
// h, as text nodes, so it can never become markup.

// h makes an element. The name may carry classes, as in "td.number".
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function query(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && "?" + text;
}

export async function api(path, parameters = {}) {
  const response = await fetch("api/" + path + query(parameters)).catch(() => {
    throw new Error("camlscope does not answer. Is it still running?");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

// report runs a command, as its --json does.
export const report = (command, parameters) => api("report/" + command, parameters);

export const href = (view, parameters = {}) => "#/" + view + query(parameters);

export const valueLink = (expr, text = expr) => h("a.code", { href: href("value", { expr }) }, text);

// pathLink links a path to its block, by name where the path is an expression, since a name keeps the type.
export function pathLink(path, addr) {
  const expr = /^[A-Z][\w.'()]*$/.test(path) ? path : addr;
  return expr ? valueLink(expr, path) : h("span.code", null, path);
}

// later shows a placeholder until work, an async function, gives the content.
export function later(waiting, work) {
  const box = h(".later", { "aria-busy": "true" }, h("p.waiting", { role: "status" }, waiting + "…"));
  work()
    .catch((error) => h("p.failure", { role: "alert" }, error.message))
    .then((content) => {
      box.replaceChildren(h("div", null, content));
      box.removeAttribute("aria-busy");
      if (document.activeElement.matches("main")) box.querySelector("[data-focus]")?.focus({ preventScroll: true });
    });
  return box;
}

export const card = (title, ...content) => h("section.card", null, h("h2", null, title), content);

export const notes = (texts) => (texts ?? []).map((text) => h("p.note", null, text));

// table takes headings, of which those that start with # are of numbers.
export function table(headings, rows) {
  const cell = (tag, i) => tag + (headings[i].startsWith("#") ? ".number" : "");
  return h("table", null,
    h("thead", null, h("tr", null, headings.map((text, i) => h(cell("th", i), null, text.replace("#", ""))))),
    h("tbody", null, rows.map((row) => h("tr", null, row.map((content, i) => h(cell("td", i), null, content))))));
}

export function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return h("span.share", null, h("span.bar", null, h("span", { style: { width: percent + "%" } })), percent.toFixed(1) + "%");
}

export const count = (n) => n.toLocaleString("en");

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function bytes(n) {
  let unit = 0;
  for (; n >= 999.95; unit++) n /= 1000;
  return unit ? `${n.toFixed(1)} ${"kMGTPE"[unit - 1]}B` : `${n} B`;
}

// tabs links to the variants of a view.
export const tabs = (choices, current, link) =>
  h("p.tabs", null, choices.map((choice) => h("a", { href: link(choice), "aria-current": choice === current && "page" }, choice)));
