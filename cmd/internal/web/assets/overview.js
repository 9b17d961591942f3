// The first page: what the process was, why it stopped, what leaks and what is corrupt.
import { bytes, card, h, href, later, notes, pathLink, plural, report, share, table } from "./dom.js";
import { describe } from "./flame.js";
import { deadlocks, frames, threadTitle } from "./stacks.js";
import { finding } from "./verify.js";

export function overview() {
  // The server takes one request at a time, so the quick answers are asked for first.
  const info = report("info");
  const stack = info.then(() => report("stack", { "no-fibers": "true" }));
  const top = stack.catch(() => {}).then(() => report("top"));
  const checks = top.catch(() => {}).then(() => report("verify"));
  return h(".columns", null,
    h("div", null,
      card("Process", later("Reading", async () => process(await info))),
      card("Why it stopped", later("Walking the stacks", async () => stopped(await info, await stack)))),
    h("div", null,
      card("Leak suspects", later("Analysing the heap", async () => suspects(await top))),
      card("Heap faults", later("Checking the heap", async () => faults(await checks)))));
}

function process(info) {
  const facts = [
    { name: "runtime", text: [info.runtime, info.version, info.backend, info.arch].filter(Boolean).join(" ") },
    { name: "process", text: `${info.pid}, ${plural(info.threads, "thread")}` },
    ...(info.facts ?? []),
  ];
  const memory = info.memory ?? [];
  const total = memory.reduce((sum, part) => sum + part.bytes, 0);
  return [
    h("p.headline.code", null, info.executable),
    h("dl", null, facts.map((fact) => [h("dt", null, fact.name), h("dd", null, fact.text)])),
    table(["Memory", "#Mapped", "#Share"], memory.map((part) => [part.name, bytes(part.bytes), share(part.bytes, total)])),
    notes(info.partial),
    notes(info.notes),
  ];
}

function stopped(info, stack) {
  const innermost = 8;
  const thread = stack.threads.find((t) => !t.idle);
  const reason = info.signal
    ? h("p.headline.error", null, info.signal, info.fault_addr && ` at address ${info.fault_addr}`)
    : h("p.headline", null, info.live ? "It did not: this is a copy of a live process." : "No signal: this is a snapshot of a running process.");
  return [
    reason,
    deadlocks(stack),
    thread && [h("h3", null, threadTitle(thread)), frames(thread.frames.slice(0, innermost))],
    h("p", null, h("a", { href: href("stacks") }, "All stacks and fibers")),
  ];
}

function suspects(top) {
  const list = top.suspects ?? [];
  return [
    list.length === 0 && h("p.headline", null, "No one place holds a large share of the heap."),
    list.map((suspect) => h(".suspect", null,
      h("p.headline", null, pathLink(suspect.path, suspect.addr), " retains ", bytes(suspect.retained_bytes)),
      h("p", null, share(suspect.retained_bytes, top.bytes + top.external_bytes), " ", describe(suspect)),
      h("ul", null, (suspect.contents ?? []).map((entry) => h("li", null, bytes(entry.retained_bytes), " in ", describe(entry)))),
      h("p", null, h("a", { href: href("memory", { id: suspect.id }) }, "Show in the flame graph")))),
    notes(top.missing),
  ];
}

function faults(checks) {
  const errors = checks.findings.filter((f) => f.severity === "error");
  const warnings = checks.findings.length - errors.length;
  return [
    errors.length === 0 && h("p.headline.good", null, `No errors in ${plural(checks.blocks, "block")}.`),
    errors.slice(0, 2).map(finding),
    h("p", null, h("a", { href: href("verify") },
      errors.length + warnings > 0 ? `${plural(errors.length, "error")} and ${plural(warnings, "warning")} in full` : "What was checked")),
  ];
}
