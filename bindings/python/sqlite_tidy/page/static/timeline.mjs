// A table's rows over time, with the copies among them in another colour.

import { ask } from "./api.mjs";
import { choice, el, load } from "./dom.mjs";
import { count, moment, number } from "./format.mjs";

const HOUR = 3600;
const DAY = 86400;

/** @param {Scanned[]} tables @param {AbortSignal} signal */
export function timeline(tables, signal) {
  const place = el("div.timeline");
  /** @param {string} table */
  const show = (table) =>
    load(place, "Counting rows over time…", signal, async (inner) => chart(await ask("timeline", { table }, inner)));
  const names = tables.map((table) => table.table_name);
  show(names[0]);
  const picker = choice("Table", names.map((name) => [name, name]), names[0], show);
  const heading = el("div.heading", {}, el("h2", {}, "Rows over time"), picker);
  return el("section.card", { "aria-label": "Rows over time" }, heading, place);
}

/** @param {number} seconds */
function span(seconds) {
  if (seconds >= DAY) return count(seconds / DAY, "day");
  return seconds >= HOUR ? count(seconds / HOUR, "hour") : count(seconds / 60, "minute");
}

/** @param {Timeline} timeline */
function chart({ column, step, bins, undated }) {
  if (!bins.length) {
    return el("p.note", {}, column ? `No value of ${column} can be read as a time.` : "This table has no time column.");
  }
  /** @param {number} at */
  const label = (at) => moment(at).slice(0, step < DAY ? 16 : 10);
  /** @param {Timeline["bins"][0]} bin */
  const describe = (bin) => `${count(bin.copies, "copy", "copies")} in ${count(bin.rows, "row")}, from ${label(bin.at)}`;
  const tallest = bins.reduce((best, bin) => (bin.rows > best.rows ? bin : best));
  const flood = bins.reduce((best, bin) => (bin.copies > best.copies ? bin : best));
  const summary = flood.copies ? `Worst flood: ${describe(flood)}` : `No copies. Busiest from ${label(tallest.at)}`;
  const caption = el("span", {}, summary);
  const bars = bins.map((bin) => {
    const parts = [bin.copies, bin.rows - bin.copies].map((rows, at) => {
      const part = el(at === 0 ? "div.copied" : "div.other", { hidden: rows === 0 });
      part.style.height = `${(100 * rows) / tallest.rows}%`;
      return part;
    });
    return el("div", { pointerenter: () => (caption.textContent = describe(bin)) }, parts);
  });
  const pointerleave = () => (caption.textContent = summary);
  return [
    el("div.scale", { "aria-hidden": "true" }, `${count(tallest.rows, "row")} in ${span(step)}`),
    el("div.bins", { role: "img", "aria-label": summary, pointerleave }, bars),
    el("div.axis", {}, el("span", {}, label(bins[0].at)), el("span", {}, `${label(bins[bins.length - 1].at + step)} UTC`)),
    el(
      "div.legend",
      {},
      caption,
      el("span.swatch.copied", {}, "Exact copies"),
      el("span.swatch.other", {}, "Other rows"),
      undated > 0 && el("span", {}, `${number(undated)} without a readable time`),
    ),
  ];
}
