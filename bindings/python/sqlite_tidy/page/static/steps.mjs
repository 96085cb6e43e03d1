// The ways to deal with what a clean does not take: old rows, free room, secrets and faults.

import { ask, info } from "./api.mjs";
import { confirm, effect } from "./batch.mjs";
import { button, card, caution, div, el, note, points, strong } from "./dom.mjs";
import { count, facts, sentence, size } from "./format.mjs";

/** @param {{not_shrunk: string | null}} report */
const notShrunk = ({ not_shrunk }) => not_shrunk && caution(`The file cannot be rewritten: ${sentence(not_shrunk)}`);

/** @param {{table: string, column: string | null, rows: number | null, why?: string}[]} places */
const where = (places) => places.map(({ table, column, rows, why }) => facts(table, column, rows && count(rows), why));

/** @param {string} action @param {object} request */
export const purge = (action, request) =>
  confirm(action, request, ({ rows, conversations }) => {
    const unit = conversations ? "whole conversation" : "row";
    return {
      title: `Purge ${count(rows, unit)}`,
      isEmpty: !rows,
      content: rows > 0 && effect(),
      done: (report) => [strong(`Purged ${count(report.rows, unit)}.`), " The file keeps them until you shrink it."],
    };
  });

/** @param {{older_than?: string, keep_backups?: number}} request */
export const shrink = (request) =>
  confirm("compact", request, ({ free_bytes, batches, journal_bytes, backups_deleted, not_shrunk }) => ({
    title: "Shrink the file",
    isFinal: true,
    content: [
      notShrunk({ not_shrunk }) || el("p", `This frees ${size(free_bytes + journal_bytes)}. Writers wait meanwhile.`),
      batches.length > 0 && caution(`${count(batches.length, "batch", "batches")} can then never be undone.`),
      points("Backups to delete", backups_deleted.map((/** @type {{path: string}} */ { path }) => path)),
    ],
    done: (it) => [strong(`The file was ${size(it.before)}, and is now ${size(it.after)}.`), notShrunk(it)],
  }));

const erase = () =>
  confirm("erase", {}, (report) => ({
    title: "Erase the secrets for good",
    isFinal: true,
    content: [
      caution("Each becomes [erased], in the backups too. This cannot be undone, and nor can a batch that held one."),
      points("Found in", where(report.found)),
      points("Out of reach", where(report.unreached)),
      notShrunk(report),
    ],
    done: (applied) => [
      strong(`Erased the secrets in ${count(applied.rows)}. Revoke them too.`),
      points("They may still be in", [...where(applied.unreached), ...applied.backups_left]),
      notShrunk(applied),
    ],
  }));

/** @param {string[]} command */
function commandLine([name, ...words]) {
  const quoted = words.map((word) => (/^[\w.,:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return el("code", ["sqlite-tidy", name, info.path, ...quoted].join(" "));
}

/** For a finding that is only reported. @param {Step} step @param {string} id */
export function nextStep({ command }, id) {
  const value = (flag = "") => command?.find((_, at) => command[at - 1] === flag);
  const kept = value("--keep-backups");
  const request = { older_than: value("--older-than"), keep_backups: kept ? Number(kept) : undefined };
  if (command?.[0] === "compact") return div(button("Shrink…", () => shrink(request), { id }));
  if (command?.[0] === "erase") return div(button("Erase them…", erase, { id }));
  return command && note("The next step is: ", commandLine(command));
}

/** Cards for retired rows that the application still sees, and for the doctor's errors. @param {AbortSignal} signal */
export async function faults(signal) {
  /** @type {{errors: string[], retired: string[]}} */
  const { errors, retired } = await ask("faults", {}, signal);
  const cards = retired.map((table) => {
    const step = div(button("Purge them…", () => purge("purge_retired", { table })));
    return card(`Whatever reads ${table} still sees its retired rows`, step);
  });
  const mend = note("To see how to mend them: ", commandLine(["doctor"]));
  return errors.length ? [...cards, card("Faults", errors.map((error) => el("p", sentence(error))), mend)] : cards;
}
