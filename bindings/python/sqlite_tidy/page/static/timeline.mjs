// A table's rows over time, with the copies among them in another colour.

import { div, el, note } from "./dom.mjs";
import { count, moment } from "./format.mjs";

/** @param {{bins: Bin[], undated: number}} timeline */
export function timeline({ bins, undated }) {
  if (!bins.length) return note("No row has a time that can be read.");
  const describe = (bin = bins[0]) =>
    `${count(bin.copies, "copy", "copies")} in ${count(bin.rows)}, from ${moment(bin.at)} to ${moment(bin.end)}`;
  const tallest = bins.reduce((best, bin) => (bin.rows > best.rows ? bin : best));
  const worst = bins.reduce((best, bin) => (bin.copies > best.copies ? bin : best), tallest);
  const caption = el("p.legend", `${worst.copies ? "Worst flood" : "Busiest"}: ${describe(worst)}`);
  const bars = bins.map((bin) => {
    const parts = [bin.copies, bin.rows - bin.copies].map((rows, at) => {
      const part = el(at === 0 ? "div.copied" : "div.other", { hidden: rows === 0 });
      part.style.height = `${(100 * rows) / tallest.rows}%`;
      return part;
    });
    const [focus, tabindex] = [() => (caption.textContent = describe(bin)), bin === worst ? 0 : -1];
    return el("div", { role: "img", "aria-label": describe(bin), tabindex, pointerenter: focus, focus }, parts);
  });
  /** @param {KeyboardEvent & {target: HTMLElement}} event */
  const keydown = ({ key, target }) =>
    bars[bars.indexOf(target) + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0)]?.focus();
  return div(
    el("div.bins", { keydown }, bars),
    el("div.axis", note(moment(bins[0].at)), note(`${moment(bins[bins.length - 1].end)} UTC`)),
    caption,
    note("Exact copies are orange.", undated > 0 && ` Left out: ${count(undated)} without a readable time.`),
  );
}
