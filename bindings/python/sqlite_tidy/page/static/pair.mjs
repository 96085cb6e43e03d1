// Two rows side by side, with what differs marked and long stretches folded.

import { diff } from "./diff.mjs";
import { el } from "./dom.mjs";
import { count, key, time } from "./format.mjs";
import { scopeTags } from "./tables.mjs";

const CONTEXT = 160;
const UNFOLDED_AT_ONCE = 20000;

/** @param {Pair} pair */
export function pairView(pair) {
  const [older, newer] = diff(pair.a_text, pair.b_text);
  /** @param {string} title @param {Key} id @param {Pair["a_time"]} at @param {typeof older} runs @param {string} tag */
  const side = (title, id, at, runs, tag) =>
    el(
      "section",
      { "aria-label": `${title} row` },
      el("header", {}, el("strong", {}, title), el("span", {}, `row ${key(id)}`), el("span.when", {}, time(at))),
      el(
        "p.text",
        { dir: "auto" },
        runs.map(({ text, isChanged }) => (isChanged ? el(tag, {}, folded(text)) : folded(text))),
      ),
    );
  const likeness = el("span.note", {}, `${Math.floor(pair.score * 100)}% alike, by ${pair.by}`);
  return [
    el("div.tags", {}, scopeTags(pair.scope), likeness),
    el("div.pair", {}, side("Older", pair.a, pair.a_time, older, "del"), side("Newer", pair.b, pair.b_time, newer, "ins")),
    pair.conflict && el("p.effect.caution", {}, el("strong", {}, "They may conflict:"), " ", pair.conflict),
    pair.passed_over > 0 && el("p.note", {}, `${count(pair.passed_over, "vector")} of this table could not be compared.`),
  ];
}

/** @param {string} text @returns {Child} */
function folded(text) {
  if (text.length <= 4 * CONTEXT) return text;
  const [start, end] = [boundary(text, CONTEXT), boundary(text, text.length - CONTEXT)];
  let hidden = text.slice(start, end);
  const label = () => `Show ${count(hidden.length, "more character")}`;
  const button = el("button.fold", {}, label());
  button.addEventListener("click", () => {
    const cut = boundary(hidden, UNFOLDED_AT_ONCE);
    button.before(hidden.slice(0, cut));
    hidden = hidden.slice(cut);
    if (hidden) button.textContent = label();
    else button.remove();
  });
  return [text.slice(0, start), button, text.slice(end)];
}

/** A place to cut that does not split a surrogate pair. @param {string} text @param {number} at */
const boundary = (text, at) => ((text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at);
