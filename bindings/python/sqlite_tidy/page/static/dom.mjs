// Builds the page's elements. Strings only ever become text nodes, so a row's text cannot become markup.

import { Failure } from "./api.mjs";
import { sentence } from "./format.mjs";

/**
 * An element, as in `el("p.note", {title: "…"}, "text")`. An attribute that is false or null is left out, and a
 * function listens to the event of that name.
 * @param {string} spec @param {(Attributes | Child)[]} parts
 */
export function el(spec, ...parts) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(parts[0]?.constructor === Object ? (parts.shift() ?? {}) : {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, parts);
}

/** @param {HTMLElement} element @param {any[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** @param {string} spec @returns {(...children: Child[]) => HTMLElement} */
const maker = (spec) => el.bind(null, spec);
export const [div, strong, note, caution] = ["div", "strong", "p.note", "p.effect.caution"].map(maker);

export const byId = (id = "") => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) =>
  el("section.card.stack", { "aria-label": title }, el("h2", title), children);

/** @param {string} title @param {Child} text */
export const empty = (title, text) => el("div.card.empty", el("h2", title), el("p", text));

/** @param {Child} label @param {(event: MouseEvent) => unknown} click @param {Attributes} more */
export const button = (label, click, more = {}) => el("button", { click, ...more }, label);

/** @param {string} title @param {Child[]} items */
export const points = (title, items) =>
  items.length > 0 && [title && el("h3", title), el("ul.points", items.map((item) => item && el("li", item)))];

/** @param {string} label @param {string[][]} options @param {string} chosen @param {(value: string) => void} choose */
export function choice(label, options, chosen, choose, id = label) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text ?? value));
  return el("select", { id, "aria-label": label, change: (event) => choose(event.target.value) }, items);
}

/** @param {string} id @param {Child} label @param {boolean} checked @param {(checked: boolean) => void} onChange */
export function tick(id, label, checked, onChange) {
  const box = el("input", { id, type: "checkbox", checked, change: (event) => onChange(event.target.checked) });
  return el("label.check", box, el("span", label));
}

/** The page's content policy lets no form be sent. @param {(value: string) => void} send @param {Child[]} fields */
export const form = (send, ...fields) =>
  el("form.toolbar", { submit: (event) => event.preventDefault() ?? send(event.target[0].value.trim()) }, fields);

/** @param {string} value @param {(text: string) => void} send */
export function search(value, send) {
  const box = el("input", { type: "search", placeholder: "A row's text", "aria-label": "A row's text", value });
  return form(send, box, el("button", "Search"));
}

/** A row's text with its differences marked. A long one scrolls, and steps from each to the next. @param {Runs} runs */
export function text(runs) {
  const box = el("p.text", { dir: "auto" }, runs.map(([part, isChanged]) => (isChanged ? el("mark", part) : part)));
  const marks = [...box.querySelectorAll("mark")];
  if (!marks.length || box.textContent.length < 300) return box.textContent ? box : note("(no text)");
  let at = -1;
  function step() {
    at = (at + 1) % marks.length;
    marks.forEach((mark, index) => (mark.ariaCurrent = String(index === at)));
    box.scrollTop = marks[at].offsetTop - box.clientHeight / 3;
  }
  return div(box, button(`Next difference (of ${marks.length})`, step, { class: "quiet" }));
}

/** @type {Record<string, [title: string, advice?: string]>} */
const PROBLEMS = {
  locked: ["The database is locked"],
  stale_plan: ["The rows have changed since this preview", "Preview it again."],
  stale_list: ["The rows have changed since they were listed"],
  undo_conflict: ["This batch cannot be undone yet"],
  offline: ["The server does not answer", "Start sqlite-tidy review again, and open the address that it prints."],
  interrupted: ["Cancelled", "The work was stopped."],
  damaged: ["The file is damaged", "Restore a backup, or copy out what is left with the sqlite3 shell's .recover."],
};

/** @param {any} error @param {Child[]} actions */
export function problem(error, ...actions) {
  const [title, advice] = (error instanceof Failure && PROBLEMS[error.code]) || ["That did not work"];
  const words = div(strong(title), el("p", advice ?? sentence(error.message)));
  return el("div.banner.bad", { role: "alert" }, words, actions);
}

/** Counts the seconds of some work, and offers to stop it. @param {string} doing @param {AbortController} work */
export function progress(doing, work) {
  const [start, seconds] = [Date.now(), el("span", { "aria-hidden": "true" })];
  const timer = setInterval(() => {
    if (seconds.isConnected) fill(seconds, `${Math.round((Date.now() - start) / 1000)} s`);
    else clearInterval(timer);
  }, 1000);
  const cancel = button("Cancel", () => work.abort());
  return el("div.loading", { role: "status" }, el("span.spinner"), doing, seconds, cancel);
}

/** @param {HTMLElement} place */
const focusIn = (place) => (place.contains(document.activeElement) ? document.activeElement?.id : undefined);

/** What had the focus gets it back, if it has an id. @param {HTMLElement} place @param {Child} content */
export function redraw(place, content, focused = focusIn(place)) {
  const scrolled = scrollY;
  fill(place, content);
  const isLost = focused && document.activeElement === document.body;
  if (isLost) (byId(focused) ?? byId("notice")).focus({ preventScroll: true });
  scrollTo(0, scrolled);
}

/** The work that is under way for each place. @type {Map<HTMLElement, AbortController>} */
export const loading = new Map();

/**
 * Fills `place` with the result or the failure. What it showed stays meanwhile, out of reach, so that nothing moves.
 * @param {HTMLElement} place @param {string} doing @param {(signal: AbortSignal) => Promise<Child>} build
 */
export async function load(place, doing, build) {
  const [work, focused] = [new AbortController(), focusIn(place)];
  loading.get(place)?.abort();
  loading.set(place, work);
  place.querySelector(":scope > .loading")?.remove();
  for (const child of place.children) child.toggleAttribute("inert", true);
  place.append(progress(doing, work));
  const again = button("Try again", () => load(place, doing, build));
  const content = await build(work.signal).catch((error) => problem(error, again));
  if (loading.get(place) === work && loading.delete(place)) redraw(place, content, focused);
}

/** A place that loads by itself. @param {string} doing @param {(signal: AbortSignal) => Promise<Child>} build */
export function later(doing, build) {
  const place = el("div.stack");
  load(place, doing, build);
  return place;
}

/** Has the screen read its data again. */
export const refresh = () => dispatchEvent(new Event("hashchange"));
