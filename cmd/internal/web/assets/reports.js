// The views that are one command each.
import { draw, report, textOf } from "./document.js";
import { api, card, h, href, later, tabs } from "./dom.js";

// traces is the view of a command that shows frames. The link may name a thread or a task to show first.
function traces(view, title, waiting, command, { show = "frames", thread, task }) {
  const flags = { values: { values: "true" }, full: { full: "true" } }[show];
  return card(title, tabs(["frames", "values", "full"], show, (choice) => href(view, { show: choice, thread, task })),
    report(waiting, command, { ...flags, first: thread ?? task }, { filter: true, general: true, arrange: thread ?? task ? undefined : verdictFirst }));
}

// verdictFirst moves up the totals and deadlocks. A terminal has them last, where the eye is.
function verdictFirst(sections) {
  const isVerdict = (section) => /^(Deadlock|[\d,]+ tasks?[,.])/.test(textOf(section.blocks[0].spans));
  return [...sections.filter(isVerdict), ...sections.filter((section) => !isVerdict(section))];
}

export const stacks = (link, about) => [
  traces("stacks", "Stacks", "Walking the stacks", "stack", link),
  about.reports?.includes("actors") && card("Actors", report("Reading the actors", "actors", { limit: 100 })),
];

export const tasks = (link) => traces("tasks", "Tasks", "Following the tasks", "tasks", link);

export const histogram = ({ by = "kind" }) => card("Reachable blocks, by",
  tabs(["kind", "shape", "closure", "type"], by, (choice) => href("histogram", { by: choice })),
  report("Counting", "heap", { by, limit: 2000 }, { filter: true, general: true }));

export function resident({ part }) {
  const waiting = "Accounting for the memory";
  if (!part) return card("The whole process's memory", report(waiting, "memory", {}, { whole: true, general: true }));
  return card([h("a", { href: href("resident") }, "The whole process's memory"), " › one part"],
    later(waiting, async () => draw(await api("resident", { part }), { key: "part" })));
}

export const verify = () => card("Heap and C-interface checks", report("Checking the heap", "verify", {}, { general: true }));

export const types = ({ show = "summary" }) => card("Type files",
  tabs(["summary", "all"], show, (choice) => href("types", { show: choice })),
  report("Looking for type files", "types", { all: show === "all" && "true" }, { filter: true }));

export const globals = ({ pattern }) => card("Top-level values",
  tabs(["the program's", "all"], pattern ? "all" : "the program's", (choice) => href("value", { pattern: choice === "all" && "*" })),
  h(".code.globals", null, report("Listing", "globals", { arg: pattern }, { filter: true })));

// The keys are flags of the find command.
const criteria = {
  string: "Strings that contain", type: "Blocks of type", closure: "Closures of function",
  custom: "Custom blocks with identifier", tag: "Blocks with tag", "min-size": "Blocks of at least this many bytes",
  garbage: "Garbage, with strings that contain", group: "Blocks in the histogram's row",
};

export function search({ by = "string", text, where, grouping }) {
  const submit = (event) => {
    event.preventDefault();
    const form = Object.fromEntries(new FormData(event.target));
    location.hash = href("search", { ...form, grouping: form.by === "group" && grouping });
  };
  // Garbage is a place to search, and needs no text.
  const flags = by === "garbage" ? { garbage: "true", string: text } : text && by in criteria && { [by]: text, by: grouping };
  const offered = Object.entries(criteria).filter(([flag]) => flag !== "group" || by === "group");
  return card("Search",
    h("form.tools", { onsubmit: submit },
      h("select", { name: "by", "aria-label": "What to search for" },
        offered.map(([flag, label]) => h("option", { value: flag, selected: flag === by }, label))),
      h("input", { name: "text", value: text, "aria-label": "Search text", spellcheck: "false", "data-focus": !text && "" }),
      by !== "group" && h("input", { name: "where", value: where, "aria-label": "Condition", placeholder: "where, such as age > 60", spellcheck: "false" }),
      h("button", null, "Find")),
    flags && report("Searching", "find", { ...flags, where, limit: 50 }));
}
