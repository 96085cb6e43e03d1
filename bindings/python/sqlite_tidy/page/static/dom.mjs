// Builds the page's elements. Strings only ever become text nodes, so a row's text cannot become markup.

import { Failure } from "./api.mjs";
import { sentence } from "./format.mjs";

/**
 * An element, as in `el("p.note", {title: "…"}, "text")`. An attribute that is false or null is left out, and a
 * function listens to the event of that name.
 * @param {string} spec
 * @param {Record<string, string | number | boolean | null | ((event: any) => unknown)>} attributes
 * @param {Child[]} children
 */
export function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/** @param {HTMLElement} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return child ? [child] : [];
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => el("section.card", { "aria-label": title }, el("h2", {}, title), children);

/** @param {string} title @param {Child} text @param {Child[]} actions */
export const empty = (title, text, ...actions) => el("div.empty", {}, el("h2", {}, title), el("p", {}, text), actions);

/** @param {string} screen @param {Record<string, string>} settings */
export const address = (screen, settings) => `#${screen}?${new URLSearchParams(settings)}`;

/**
 * A labelled drop-down list.
 * @param {string} label @param {[value: string, text: string][]} options @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function choice(label, options, chosen, onChange) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const list = el("select", { "aria-label": label, change: (event) => onChange(event.target.value) }, items);
  return el("label.field", {}, el("span", {}, label), list);
}

/** Tells of what was done. @param {Child[]} children */
export function announce(...children) {
  const close = el("button.quiet", { click: () => fill(byId("notice")) }, "Dismiss");
  fill(byId("notice"), el("div.banner.good", {}, el("div", {}, children), close));
}

/** @type {Record<string, string>} */
const TITLES = {
  locked: "The database is locked",
  stale_plan: "The rows have changed since this preview",
  undo_conflict: "This batch cannot be undone yet",
  offline: "The server does not answer",
};

/** @param {unknown} error @param {Child[]} actions */
export function problem(error, ...actions) {
  const code = error instanceof Failure ? error.code : "";
  const message = error instanceof Error ? error.message : String(error);
  const words = el("div", {}, el("strong", {}, TITLES[code] ?? "That did not work"), el("p", {}, sentence(message)));
  return el(`div.banner.${code === "locked" ? "caution" : "bad"}`, { role: "alert" }, words, actions);
}

/** @type {WeakMap<HTMLElement, AbortController>} */
const loading = new WeakMap();

/**
 * Shows in `place` that it is loading, and then the result or the failure. A later call for the same place stops an
 * earlier one, and so does the end of `signal`.
 * @param {HTMLElement} place @param {string} doing @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<Child>} build
 */
export async function load(place, doing, signal, build) {
  const controller = new AbortController();
  loading.get(place)?.abort();
  loading.set(place, controller);
  const either = AbortSignal.any([signal, controller.signal]);
  fill(place, el("div.loading", { role: "status" }, el("span.spinner"), doing));
  try {
    const content = await build(either);
    if (!either.aborted) fill(place, content);
  } catch (error) {
    if (either.aborted) return;
    fill(place, problem(error, el("button", { click: () => load(place, doing, signal, build) }, "Try again")));
  }
}
