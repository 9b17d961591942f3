// Building blocks for the views. The target's text enters the page only through
// h, as text nodes, so it can never become markup.

// h makes an element. The name may carry classes, as in "td.number".
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// query leaves out empty parameters, and repeats one that is a list.
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().filter(Boolean).map((one) => [name, one]));
  const text = new URLSearchParams(pairs).toString();
  return text && "?" + text;
}

export async function api(path, parameters = {}) {
  const response = await fetch("api/" + path + query(parameters)).catch(() => {
    throw new Error("camlscope does not answer. Is it still running?");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const href = (view, parameters = {}) => "#/" + view + query(parameters);

export const failure = (error) => h("p.failure", { role: "alert" }, error.message);

// later shows a placeholder until work, an async function, gives the content.
export function later(waiting, work, explain = () => null) {
  const box = h(".later");
  const attempt = async () => {
    box.setAttribute("aria-busy", "true");
    box.replaceChildren(h("p.waiting", { role: "status" }, waiting + "…"));
    const content = await work().catch((error) => [failure(error), explain(), h("button", { onclick: attempt }, "Try again")]);
    box.replaceChildren(h("div", null, content));
    box.removeAttribute("aria-busy");
    box.dispatchEvent(new Event("filled", { bubbles: true }));
  };
  attempt();
  return box;
}

export const card = (title, ...content) => h("section.card", null, title && h("h2", null, title), content);

export const count = (n) => n.toLocaleString("en");

// tabs links to the variants of a view.
export const tabs = (choices, current, link) =>
  h("p.tabs", null, choices.map((choice) => h("a", { href: link(choice), "aria-current": choice === current && "page" }, choice)));

// field is an input that calls use with its text, once typing pauses or on Enter.
export function field(label, text, use, { eager = true } = {}) {
  let timer;
  const input = h("input", {
    "aria-label": label, placeholder: label, value: text, spellcheck: "false", autocomplete: "off",
    oninput: () => {
      clearTimeout(timer);
      if (eager) timer = setTimeout(() => input.isConnected && use(input.value), 200);
    },
    onkeydown: (event) => {
      if (event.key !== "Enter") return;
      clearTimeout(timer);
      use(input.value);
    },
  });
  return input;
}
