// The one list that pages: for rows of tables, for sections and frames, and for the children of a value.
import { count, failure, h } from "./dom.js";
import { recall, remember } from "./place.js";

export const pageLength = 50;

// paged fills parent with items from number start, and with controls that lead to the others.
// It resolves to the first items, and rejects if they cannot be had.
//
// load(from, most) gives {items, next, more, total}: elements, the number of the item after
// them, whether there is one, and how many there are in all if that is known.
// wrap makes a child of parent that holds a control. key names the list within its view.
export async function paged(parent, { key, load, wrap, start = 0, length = pageLength }) {
  const kept = recall(key)?.start === start ? recall(key) : { start, first: start, shown: length };
  const keep = (changes) => remember(key, Object.assign(kept, changes));

  // A control stays until its request succeeds, so that a failed one can be tried again.
  const control = (label, fetch) => {
    const complaint = h("span");
    const use = async () => {
      if (holder.ariaBusy) return;
      holder.ariaBusy = "true";
      try {
        const { items, added } = await fetch();
        const focused = holder.contains(document.activeElement);
        holder.replaceWith(...added);
        if (focused) items[0]?.focus({ preventScroll: true });
      } catch (error) {
        complaint.replaceChildren(failure(error));
        holder.ariaBusy = null;
      }
    };
    const holder = wrap([h("button.more", { onclick: use }, label), complaint]);
    return holder;
  };

  const earlier = (end) => (end === 0 ? [] : [control(`… ${count(end)} earlier`, async () => {
    const first = Math.max(0, end - length);
    const { items } = await load(first, end - first);
    keep({ first, shown: kept.shown + items.length });
    return { items, added: [...earlier(first), ...items] };
  })]);

  const later = ({ next, more, total }) => (!more ? [] : [control(total > next ? `… ${count(total - next)} more` : "… more", async () => {
    const page = await load(next, Math.min(Math.max(length, kept.shown), 20 * length));
    keep({ shown: kept.shown + page.items.length });
    return { items: page.items, added: [...page.items, ...later(page)] };
  })]);

  const page = await load(kept.first, kept.shown);
  parent.replaceChildren(...earlier(kept.first), ...page.items, ...later(page));
  return page.items;
}

// pagedArray is paged for items that are at hand. draw makes the element of one.
export function pagedArray(parent, array, draw, options) {
  const load = (from, most) => {
    const next = Math.min(from + most, array.length);
    return { items: array.slice(from, next).map((item, i) => draw(item, from + i)), next, more: next < array.length, total: array.length };
  };
  paged(parent, { wrap: (content) => h("div", null, content), ...options, load });
  return parent;
}
