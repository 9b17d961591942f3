// Where a frame's name leads: the function's source, and each use of it.
import { growing } from "./document.js";
import { api, card, h, later } from "./dom.js";
import { recall } from "./place.js";

const uses = { stack: "Stacks that pass through it", tasks: "Tasks that go on in it", closures: "Closures with this name" };

export function oneFunction({ name, file, line }) {
  const load = (limit) => api("function", { name, file, line, limit });
  return later("Looking for the function", async () => {
    const found = await load(recall("closures"));
    return [
      card([h("span.code", null, name), file && h("span.code.quiet", null, ` ${file}:${line}`)],
        found.source ? listing(found.source, Number(line)) : h("p.quiet", null, withoutSource(file))),
      Object.entries(uses).map(([key, title]) =>
        found.uses[key] && card(title, growing(key, found.uses[key], async (limit) => (await load(limit)).uses[key]))),
    ];
  });
}

const listing = (lines, marked) => h(".listing.code", null,
  lines.map(({ number, text }) => h("div", { "aria-current": number === marked && "location" }, h("span.quiet", null, number), text)));

function withoutSource(file) {
  if (file?.endsWith(".ml")) return "Its source is not at hand. That takes the unit's .cmt, and the file as it was compiled.";
  return "Its source is not at hand.";
}
