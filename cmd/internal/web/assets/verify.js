// The findings of verify.
import { card, h, later, notes, pathLink, plural, report } from "./dom.js";

export const verify = () => card("Heap and C-interface checks", later("Checking the heap", async () => {
  const checks = await report("verify");
  return [
    checks.findings.length === 0 && h("p.headline.good", null, `No faults in ${plural(checks.blocks, "block")}.`),
    checks.findings.map(finding),
    notes(checks.skipped?.map((text) => "Skipped: " + text)),
    notes(checks.notes),
  ];
}));

export function finding(f) {
  const row = (name, content) => content && [h("dt", null, name), h("dd", null, content)];
  return h("article.finding." + f.severity, null,
    h("h3", null, `${f.severity}: ${f.kind}`, f.count > 1 && `, and ${f.count - 1} like it`),
    h("p", null, f.message),
    h("dl", null,
      row("at", h("span.code", null, f.addr)),
      row("path", f.path && pathLink(f.path)),
      row("evidence", f.evidence?.map((line) => h(".code", null, line))),
      row("likely cause", f.cause),
      row("fix", f.fix)));
}
