// What is reachable, in groups.
import { bytes, card, count, h, href, later, notes, plural, report, share, table, tabs } from "./dom.js";

export const histogram = ({ by = "kind" }) => card("Reachable blocks, by",
  tabs(["kind", "shape", "closure", "type"], by, (choice) => href("histogram", { by: choice })),
  later("Counting", async () => {
    const heap = await report("heap", { by, limit: 200 });
    const name = (group) => (by === "type" && group.name.match(/^[A-Za-z(]/)
      ? h("a.code", { href: href("search", { by, text: group.name }) }, group.name)
      : h("span.code", null, group.name));
    return [
      h("p.headline", null, `${bytes(heap.bytes)} in ${plural(heap.blocks, "block")}`,
        heap.external_bytes > 0 && `, and ${bytes(heap.external_bytes)} outside the heap`),
      notes(heap.missing),
      table(["#Bytes", "#Share", "#Blocks", "Group"],
        heap.groups.map((group) => [bytes(group.bytes), share(group.bytes, heap.bytes), count(group.blocks), name(group)])),
    ];
  }));
