// Blocks by content, type or size.
import { bytes, card, h, href, later, pathLink, plural, report, table, valueLink } from "./dom.js";

// The keys are flags of the find command.
const criteria = {
  string: "Strings that contain", type: "Blocks of type", closure: "Closures of function",
  custom: "Custom blocks with identifier", tag: "Blocks with tag", "min-size": "Blocks of at least this many bytes",
};

export function search({ by = "string", text }) {
  const submit = (event) => {
    event.preventDefault();
    location.hash = href("search", Object.fromEntries(new FormData(event.target)));
  };
  return card("Search",
    h("form.search", { onsubmit: submit },
      h("select", { name: "by", "aria-label": "What to search for" },
        Object.entries(criteria).map(([flag, label]) => h("option", { value: flag, selected: flag === by }, label))),
      h("input", { name: "text", value: text, "aria-label": "Search text", required: true, spellcheck: "false" }),
      h("button", null, "Find")),
    text && by in criteria && later("Searching", async () => matches(await report("find", { [by]: text, limit: 100 }))));
}

export function matches(found) {
  const list = found.matches ?? [];
  return [
    h("p.quiet", null, `${plural(found.blocks, "block")}, ${bytes(found.bytes)}`, list.length < found.blocks && `; the largest ${list.length}:`),
    list.length > 0 && table(["Block", "#Size", "What", "Path from a root"], list.map((match) => [
      valueLink(match.addr), bytes(match.bytes), h("span.code", null, match.text ?? match.name),
      match.path ? pathLink(match.path, match.addr) : "static data"])),
  ];
}
