// Where the user is: the link, which can be shared, and the rest, which reload and Back restore.
import { href } from "./dom.js";

// current reads the link. Every parameter is in values, and all of those that repeat in list.
export function current() {
  const [, view, rest] = location.hash.match(/^#?\/*([^?]*?)\/*(?:\?(.*))?$/s);
  const parameters = new URLSearchParams(rest);
  return { view, values: Object.fromEntries(parameters), list: (name) => parameters.getAll(name) };
}

// amend changes parameters of the link, without adding a step to the history.
export function amend(changes) {
  const { view, values, list } = current();
  const all = Object.fromEntries(Object.keys(values).map((name) => [name, list(name)]));
  history.replaceState(history.state, "", href(view, { ...all, ...changes }));
}

export const recall = (key) => history.state?.[key];

export const remember = (key, value) => history.replaceState({ ...history.state, [key]: value }, "");

// The page fills in by parts, so the position is restored after each, until the user takes over.
let restoring = false;

export function startRestoring() {
  restoring = true;
  restoreScroll();
}

export function restoreScroll() {
  if (!restoring) return;
  scrollTo(0, recall("scroll") ?? 0);
  restoring = document.querySelector("[aria-busy]") !== null;
}

function saveScroll() {
  if (!restoring && scrollY !== (recall("scroll") ?? 0)) remember("scroll", scrollY);
}

history.scrollRestoration = "manual";
for (const name of ["wheel", "touchstart", "pointerdown", "keydown"]) addEventListener(name, () => (restoring = false), true);
for (const name of ["scrollend", "click", "keydown"]) addEventListener(name, saveScroll, true);
