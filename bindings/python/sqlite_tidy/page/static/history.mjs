// The batches, newest first, and the rows that they took, which can be searched and brought back.

import { ask, info } from "./api.mjs";
import { confirm, triggered } from "./batch.mjs";
import { button, card, caution, div, el, empty, load, note, redraw, search, strong, text } from "./dom.mjs";
import { capital, count, facts, key, moment, sentence } from "./format.mjs";

let [sought, limit] = ["", 100];

/** @param {Batch} batch */
const summary = ({ action, operation, rows, table_name }) =>
  `${capital(action || `${operation}:`)} ${count(rows)}${table_name ? ` of ${table_name}` : ""}`;

/** @param {Batch} batch @param {Child} [why] */
const undo = (batch, why) =>
  confirm("undo", { batch: batch.batch }, () => ({
    title: `Undo batch ${batch.batch}`,
    isFinal: true,
    content: [why, el("p", `${summary(batch)}. All of it goes back to what it was. An undo cannot itself be undone.`)],
    done: (/** @type {Outcome} */ { batch: undone, warnings }) => [
      strong(undone === null ? "Nothing was changed." : `Undid batch ${undone}.`),
      warnings.map((warning) => note(sentence(warning))),
    ],
  }));

/** @param {Taken} row @param {Batch} batch */
function bringBack({ action, table_name, id }, batch) {
  const others = batch.rows > 1 && caution("This row comes back with the rest of its batch.");
  if (!["retired", "suppressed"].includes(action)) return undo(batch, others);
  confirm("restore", { table: table_name, key: id }, ({ rows }) => ({
    title: `Restore row ${key(id)}`,
    isEmpty: !rows,
    content: el("p", `It becomes a live row of ${table_name} again.`),
    done: () => strong(`Restored row ${key(id)}.`),
  }));
}

/** @param {AbortSignal} signal */
export async function history(signal) {
  /** @type {{batches: Batch[]}} */
  const { batches } = await ask("history", {}, signal);
  if (!batches.length) return empty("No batches yet", "Whatever you apply is listed here, with a way to undo it.");

  /** @param {Taken} row */
  function item(row) {
    const { id, table_name, action, rule, keep_id } = row;
    const batch = batches.find(({ batch }) => batch === row.batch);
    const done = facts(`Row ${key(id)} of ${table_name}`, `${action} in batch ${row.batch}`, rule && `rule: ${rule}`);
    const kept = keep_id && el("div.kept", note(`Row ${key(keep_id)} stayed`), row.keep_text && text(row.keep_text));
    const canReturn = batch && !info.read_only && !["restored", "distinguished"].includes(action);
    const back = canReturn && button("Bring back…", () => bringBack(row, batch));
    return el("li", div(text(row.text), note(done), kept), back);
  }

  /** @param {HTMLElement} place @param {number | null} batch @param {string} contains @param {Taken[]} before */
  function list(place, batch, contains, before = []) {
    load(place, "Reading the rows…", async (inner) => {
      const found = await ask("taken", { batch, contains, offset: before.length }, inner);
      const rows = [...before, ...found.rows];
      const more = button("List more", () => list(place, batch, contains, rows), { id: `more ${batch}` });
      return [el("ul.lines", rows.map(item)), found.has_more && more, !rows.length && note("No such rows.")];
    });
  }

  /** @param {Batch} batch */
  function entry(batch) {
    const { at, actor, reason, rules, backup, undone_at, forgotten_at } = batch;
    const [place, id, isInForce] = [el("div.stack"), `batch ${batch.batch}`, !undone_at && !forgotten_at];
    const toggle = () => place.firstChild ?? list(place, batch.batch, "");
    const words = div(
      strong(summary(batch)),
      reason && text([[reason, false]]),
      note(facts(capital(id), `${moment(at)} UTC`, actor && `by ${actor}`, rules && `rules: ${rules.join(", ")}`)),
      backup && note(`Backup: ${backup}`),
      triggered(batch.side_effects),
      isInForce && el("details", { toggle }, el("summary", "Rows"), place),
    );
    const state = el("span.tag", { id, tabindex: -1 }, undone_at ? "Undone" : "Cannot be undone");
    const action = !info.read_only && button("Undo…", () => undo(batch), { id, "aria-label": `Undo ${id}` });
    return el("li", words, isInForce ? action : state);
  }

  const results = el("div.stack");
  function show(contains = "", most = limit) {
    [sought, limit] = [contains, most];
    if (contains) return list(results, null, contains);
    const more = batches.length > limit && button("List older batches", () => show("", limit * 4), { id: "older" });
    redraw(results, [el("ul.lines", batches.slice(0, limit).map(entry)), more]);
  }
  show(sought);
  return card("What was done", search(sought, show), results);
}
