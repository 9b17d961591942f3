// The views that are one command each.
import { report } from "./document.js";
import { card, h, href, tabs } from "./dom.js";

// traces is the view of a command that shows frames.
function traces(view, waiting, command, { show = "frames" }) {
  const flags = { values: { values: "true" }, full: { full: "true" } }[show];
  return card(null, tabs(["frames", "values", "full"], show, (choice) => href(view, { show: choice })),
    report(waiting, command, flags, { filter: true }));
}

export const stacks = (link, about) => [
  traces("stacks", "Walking the stacks", "stack", link),
  about.reports?.includes("actors") && card("Actors", report("Reading the actors", "actors", { limit: 100 })),
];

export const tasks = (link) => traces("tasks", "Following the tasks", "tasks", link);

export const histogram = ({ by = "kind" }) => card("Reachable blocks, by",
  tabs(["kind", "shape", "closure", "type"], by, (choice) => href("histogram", { by: choice })),
  report("Counting", "heap", { by, limit: 2000 }, { filter: true }));

export const resident = () => card("The whole process's memory", report("Accounting for the memory", "memory", {}, { whole: true }));

export const verify = () => card("Heap and C-interface checks", report("Checking the heap", "verify"));

export const types = () => card("Type files", report("Looking for type files", "types", {}, { filter: true }));

export const globals = ({ pattern }) => card("Top-level values",
  tabs(["the program's", "all"], pattern ? "all" : "the program's", (choice) => href("value", { pattern: choice === "all" && "*" })),
  h(".code.globals", null, report("Listing", "globals", { arg: pattern }, { filter: true })));

// The keys are flags of the find command.
const criteria = {
  string: "Strings that contain", type: "Blocks of type", closure: "Closures of function",
  custom: "Custom blocks with identifier", tag: "Blocks with tag", "min-size": "Blocks of at least this many bytes",
  group: "Blocks in the histogram's row",
};

export function search({ by = "string", text, where, grouping }) {
  const submit = (event) => {
    event.preventDefault();
    const form = Object.fromEntries(new FormData(event.target));
    location.hash = href("search", { ...form, grouping: form.by === "group" && grouping });
  };
  const offered = Object.entries(criteria).filter(([flag]) => flag !== "group" || by === "group");
  return card("Search",
    h("form.tools", { onsubmit: submit },
      h("select", { name: "by", "aria-label": "What to search for" },
        offered.map(([flag, label]) => h("option", { value: flag, selected: flag === by }, label))),
      h("input", { name: "text", value: text, "aria-label": "Search text", required: true, spellcheck: "false", "data-focus": !text && "" }),
      by !== "group" && h("input", { name: "where", value: where, "aria-label": "Condition", placeholder: "where, such as age > 60", spellcheck: "false" }),
      h("button", null, "Find")),
    text && by in criteria && report("Searching", "find", { [by]: text, by: grouping, where, limit: 50 }));
}
