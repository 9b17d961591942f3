// Threads, parked fibers and actors.
import { bytes, card, count, h, href, later, notes, plural, report, table, tabs, valueLink } from "./dom.js";

export const stacks = ({ show = "frames" }) => [
  tabs(["frames", "values"], show, (choice) => href("stacks", { show: choice })),
  later("Walking the stacks", async () => {
    const [info, stack] = await Promise.all([report("info"), report("stack", { values: show === "values" && "true" })]);
    const idle = stack.threads.filter((thread) => thread.idle).length;
    return [
      deadlocks(stack),
      stack.threads.filter((thread) => !thread.idle).map((thread) => card(threadTitle(thread), trace(thread))),
      idle > 0 && h("p.quiet", null, `And ${plural(idle, "idle thread")} of the runtime.`),
      (stack.fibers ?? []).map((group) =>
        card([plural(group.count, group.noun ?? "parked fiber"), ", such as ", group.example ?? valueLink(group.addr)], trace(group))),
      info.runtime === "tinyactor" && actors(await report("actors", { limit: 100 })),
      notes(stack.missing),
    ];
  }),
];

export function threadTitle(thread) {
  const state = thread.signal ?? (thread.wait ? "waits for " + thread.wait.for : thread.state);
  return `Thread ${thread.id}${thread.role ? ` (${thread.role})` : ""}${state ? ": " + state : ""}` +
    (thread.wait?.thread ? `, held by thread ${thread.wait.thread}` : "");
}

export const deadlocks = (stack) => (stack.deadlocks ?? []).map((cycle) =>
  h("p.headline.error", null, "Deadlock: thread " + [...cycle, cycle[0]].join(" waits for ")));

// trace keeps a deep stack to its ends until asked.
function trace({ frames: all, incomplete }) {
  const end = 30;
  const middle = all.length > 3 * end && h("details", {
    ontoggle: () => middle.children.length === 1 && middle.append(frames(all.slice(end, -end))),
  }, h("summary", null, `${count(all.length - 2 * end)} more frames`));
  return [middle ? [frames(all.slice(0, end)), middle, frames(all.slice(-end))] : frames(all), notes(incomplete && [incomplete])];
}

export const frames = (list) => h("ol.frames", null, list.map((frame) => h("li." + (frame.lang === "c" ? "native" : "own"), null,
  h("span.lang", null, { c: "C", ocaml: "OCaml" }[frame.lang] ?? frame.lang),
  h("span.function", null, frame.function || frame.pc, frame.inlined && h("small", null, " inlined")),
  h("span.quiet", { title: frame.file }, frame.file ? `${frame.file.split("/").at(-1)}:${frame.line}` : frame.module?.split("/").at(-1)),
  (frame.values ?? []).map((slot) => h(".slot", null, slot.place, slot.unsure && "?", " = ", valueLink(slot.word, slot.value.text ?? `${slot.value.kind} at ${slot.word}`))),
  frame.fold && h(".slot", null, `… ${count(frame.fold.frames)} more frames of `, frame.fold.calls.map((c) => c.function).join(", ")))));

const actors = (list) => card("Actors", table(["#Pid", "State", "#Live", "In"], list.actors.map((actor) => [
  actor.pid, actor.state, bytes(actor.live_bytes), h("span.code", null, actor.frames.map((f) => f.function).join(" ← "))])));
