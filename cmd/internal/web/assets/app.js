// The router. A view is a function from the parameters of its link, and what the target offers, to its content.
import { api, failure, h, href } from "./dom.js";
import { growth, profile, retained } from "./flame.js";
import { oneFunction } from "./function.js";
import { overview } from "./overview.js";
import { current, restoreScroll, startRestoring } from "./place.js";
import { histogram, resident, search, stacks, tasks, types, verify } from "./reports.js";
import { value } from "./value.js";

const allViews = [
  { key: "0", name: "growth", title: "Growth", show: growth },
  { key: "1", name: "overview", title: "Overview", show: overview },
  { key: "2", name: "memory", title: "Memory", show: retained },
  { key: "3", name: "histogram", title: "Histogram", show: histogram },
  { key: "4", name: "value", title: "Values", show: value },
  { key: "5", name: "stacks", title: "Stacks", show: stacks },
  { key: "6", name: "search", title: "Search", show: search },
  { key: "7", name: "verify", title: "Verify", show: verify },
  { key: "8", name: "tasks", title: "Tasks", show: tasks },
  { key: "9", name: "resident", title: "Resident", show: resident },
  { key: "1", name: "profile", title: "Profile", show: profile },
  { name: "function", title: "Function", show: oneFunction },
  { name: "types", title: "Type files", show: types },
];

const main = document.querySelector("main");
const go = document.querySelector("#go");

function route(about, views) {
  const link = current();
  const view = views.find((v) => v.name === link.view) ?? views.find((v) => v.name === about.home);
  document.title = view.title + " · camlscope";
  document.querySelector("nav").replaceChildren(...views.filter((v) => v.key).map((v) =>
    h("a", { href: href(v.name), title: "Key " + v.key, "aria-current": v === view && "page" }, v.title)));
  go.expr.value = link.values.expr ?? "";
  main.replaceChildren(h("div", null, missing(about), view.show(link.values, about)));
  main.focus({ preventScroll: true });
  takeFocus(main);
  startRestoring();
}

// missing heads every view of a target that lacks memory.
const missing = (about) => about.missing?.length > 0 &&
  h("section.card.missing", null, h("h2", null, "Part of the target is missing, so results are partial"), about.missing.map((reason) => h("p", null, reason)));

// takeFocus starts the keyboard at what a part of the page is about, and brings that into its scroller's view.
function takeFocus(part) {
  const start = part.querySelector("[data-focus]");
  if (!start) return;
  delete start.dataset.focus;
  if (document.activeElement === main) start.focus({ preventScroll: true });
  const scroller = start.closest(".scroller");
  if (!scroller) return;
  const below = start.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
  scroller.scrollTop = scroller.dataset.scroll ?? below - scroller.clientHeight / 3;
}

// asCast puts the parentheses around E : T that a person leaves out.
function asCast(expr) {
  let outside = expr.replace(/"(?:[^"\\]|\\.)*"|'.'/g, "");
  while (/\([^()]*\)/.test(outside)) outside = outside.replace(/\([^()]*\)/g, "");
  return / :(?!:)/.test(outside) && !outside.includes("›") ? `(${expr})` : expr;
}

function listen(views) {
  main.addEventListener("filled", (event) => {
    takeFocus(event.target);
    restoreScroll();
  });
  go.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = href("value", { expr: asCast(go.expr.value.trim()) });
  });
  addEventListener("keydown", (event) => {
    const view = views.find((v) => v.key === event.key);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select")) {
      if (event.key === "Escape") main.focus();
    } else if (event.key === "/") {
      event.preventDefault();
      go.expr.select();
      go.expr.focus();
    } else if (view) {
      event.preventDefault(); // or the digit would be typed into the view's field
      location.hash = href(view.name);
    }
  });
}

try {
  const about = await api("about");
  const views = allViews.filter((v) => about.views.includes(v.name) || about.reports?.includes(v.name));
  document.querySelector("#name").textContent = about.name;
  go.hidden = !about.views.includes("value");
  listen(views);
  addEventListener("hashchange", () => route(about, views));
  route(about, views);
} catch (error) {
  main.replaceChildren(failure(error));
}
