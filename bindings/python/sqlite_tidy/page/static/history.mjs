// The batches, newest first, each with its undo.

import { ask } from "./api.mjs";
import { confirm } from "./batch.mjs";
import { announce, card, el, empty, load } from "./dom.mjs";
import { count, sentence, time } from "./format.mjs";

/** @param {Visit} visit */
export async function history({ info, signal }) {
  const place = el("div");
  let limit = 100;
  const refresh = () => load(place, "Reading the history…", signal, listing);

  /** @param {AbortSignal} inner */
  async function listing(inner) {
    /** @type {{batches: Batch[], has_more: boolean}} */
    const { batches, has_more } = await ask("history", { limit }, inner);
    if (!batches.length) {
      return empty("No batches yet", "Whatever you apply is listed here, with its reason and a way to undo it.");
    }
    const click = () => {
      limit *= 4;
      refresh();
    };
    const more = has_more && el("button", { click }, "List older batches");
    return card("Batches, newest first", el("ul.batches", {}, batches.map(entry)), more);
  }

  /** @param {Batch} batch */
  function entry(batch) {
    const facts = [time(batch.at), batch.actor && `by ${batch.actor}`].filter(Boolean).join(" · ");
    const reason = batch.reason && el("p.text", { dir: "auto" }, batch.reason);
    const words = el("div", {}, el("strong", {}, summary(batch)), reason, el("p.note", {}, facts));
    return el(batch.undone_at ? "li.undone" : "li", {}, el("span.times", {}, `#${batch.batch}`), words, state(batch));
  }

  /** @param {Batch} batch */
  function state(batch) {
    if (batch.undone_at) return el("span.tag", { title: time(batch.undone_at) }, "Undone");
    if (batch.forgotten_at) return el("span.tag", { title: time(batch.forgotten_at) }, "Final");
    const click = () => confirm(async () => undoing(batch));
    return !info.read_only && el("button", { click, "aria-label": `Undo batch ${batch.batch}` }, "Undo…");
  }

  /** @param {Batch} batch */
  const undoing = (batch) => ({
    title: `Undo batch ${batch.batch}`,
    content: [
      el("p", {}, el("strong", {}, summary(batch))),
      el("p", {}, "Every row that it changed goes back to what it was. An undo cannot itself be undone."),
    ],
    verb: "Undo",
    apply: async () => {
      /** @type {Outcome} */
      const { batch: undone, warnings = [] } = await ask("undo", { batch: batch.batch });
      const done = undone === null ? "Nothing was changed." : `Undid batch ${undone}.`;
      announce(el("strong", {}, done), warnings.map((warning) => el("p", {}, sentence(warning))));
      refresh();
    },
  });

  refresh();
  return place;
}

/** @param {Batch} batch */
function summary({ operation, rows, table_name }) {
  const name = operation.charAt(0).toUpperCase() + operation.slice(1);
  return `${name}: ${count(rows, "row")}${table_name ? ` of ${table_name}` : ""}`;
}
