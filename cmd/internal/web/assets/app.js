// The router. A view is a function from the parameters of its link to its content.
import { h, href } from "./dom.js";
import { flame } from "./flame.js";
import { histogram } from "./histogram.js";
import { overview } from "./overview.js";
import { search } from "./search.js";
import { stacks } from "./stacks.js";
import { value } from "./value.js";
import { verify } from "./verify.js";

const views = [
  { name: "", title: "Overview", show: overview },
  { name: "memory", title: "Memory", show: flame },
  { name: "histogram", title: "Histogram", show: histogram },
  { name: "value", title: "Values", show: value },
  { name: "stacks", title: "Stacks", show: stacks },
  { name: "search", title: "Search", show: search },
  { name: "verify", title: "Verify", show: verify },
];

const main = document.querySelector("main");
const go = document.querySelector("#go");

function route() {
  const link = new URL(location.hash.slice(1), location.origin);
  const view = views.find((v) => "/" + v.name === link.pathname) ?? views[0];
  document.title = view.title + " · camlscope";
  document.querySelector("nav").replaceChildren(
    ...views.map((v) => h("a", { href: href(v.name), "aria-current": v === view && "page" }, v.title)));
  main.replaceChildren(h("div", null, view.show(Object.fromEntries(link.searchParams))));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

go.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = href("value", { expr: go.expr.value.trim() });
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") main.focus();
  } else if (event.key === "/") {
    event.preventDefault();
    go.expr.select();
    go.expr.focus();
  } else if (views[event.key - 1]) {
    location.hash = href(views[event.key - 1].name);
  }
});

addEventListener("hashchange", route);
route();
