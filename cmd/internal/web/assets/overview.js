// The first page. It leads with the likeliest trouble: a crash or a deadlock, then damage, then a leak.
import { draw, plainNotes, report } from "./document.js";
import { api, card, h, href, later } from "./dom.js";

export function overview(_, about) {
  // The server takes one request at a time, so the quick answers are asked for first.
  let queue = Promise.resolve();
  const inTurn = (command, parameters) => {
    const answer = queue.then(() => api("page/" + command, parameters));
    queue = answer.catch(() => {});
    return answer;
  };
  const has = (view) => about.views.includes(view);
  const process = card("Process", report("Reading", "info"), has("resident") && onward("resident", "The whole process's memory"));
  const stack = inTurn("stack", { "no-fibers": "true", narrow: 1 });
  const top = has("memory") && inTurn("top");
  const tasks = has("tasks") && inTurn("tasks");
  const checks = has("verify") && inTurn("verify");
  return h(".columns", null,
    h(".parts", null,
      part("Threads", "Walking the stacks", stack, (all) => (all.some(isAlarm) ? all.filter(isAlarm) : all.slice(0, 1)), "stacks", "All stacks and fibers", 3),
      checks && part("Heap faults", "Checking the heap", checks, faults, "verify", "Every finding", 4),
      tasks && part("Tasks", "Following the tasks", tasks, (all) => (all.length > 1 ? totals(all) : all), "tasks", "All tasks", 2),
      top && part("Who holds the memory", "Analysing the heap", top, (all) => all.filter(isProse), "memory", "The flame graph", 1)),
    h("div", null, typeFiles(about, queue), process));
}

const isAlarm = (section) => section.alarm;

const isProse = (section) => !section.blocks.some((block) => block.rows);

// faults keeps the first two errors and the verdict, which comes last.
const faults = (all) => [...all.slice(0, -1).filter(isAlarm).slice(0, 2), ...all.slice(-1)];

// totals keeps the count of tasks, the deadlocks after it, and the headings of the largest groups.
function totals(all) {
  const isTask = (section) => section.blocks[0].spans?.some((span) => span.text.startsWith("Task "));
  const headings = all.filter(isTask).slice(0, 3).map((section) => section.blocks[0]);
  return [...all.filter((section) => !isTask(section)), { blocks: headings }];
}

const onward = (view, text) => h("p.onward", null, h("a", { href: href(view) }, text));

// part shows some sections of a report. Those with an alarm keep their order at the top,
// and the others follow by their rank.
function part(title, waiting, answer, pick, view, text, rank) {
  const element = card(title, later(waiting, async () => {
    const doc = await answer;
    const sections = pick(doc.sections);
    if (sections.some(isAlarm)) element.style.order = 0;
    return [draw({ ...doc, sections }, { key: view, brief: true, more: () => (location.hash = href(view)) }), onward(view, text)];
  }));
  element.style.order = rank;
  return element;
}

// typeFiles shows the notes on the target, which the analyses make, and what to do about type files.
function typeFiles(about, analysed) {
  return card("Types and files", later("Looking", async () => {
    await analysed;
    const survey = about.reports?.includes("types") && await api("page/types");
    const { notes } = await api("about");
    const rest = plainNotes(notes);
    const sections = survey ? survey.sections.filter(isProse) : [];
    return [
      draw({ sections, notes: [...rest, ...(survey?.notes ?? [])] }, { key: "types" }),
      survey ? onward("types", "Every unit") : rest.length === 0 && h("p.quiet", null, "Nothing is missing."),
    ];
  }));
}
