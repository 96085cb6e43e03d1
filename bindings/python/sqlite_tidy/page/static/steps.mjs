// The ways to deal with what a clean does not take: old rows, free room, and secrets.

import { info } from "./api.mjs";
import { confirm, effect } from "./batch.mjs";
import { button, caution, div, el, note, points, strong } from "./dom.mjs";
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
export function commandLine([name, ...words]) {
  const quoted = words.map((word) => (/^[\w.,:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return el("code", ["sqlite-tidy", name, info.path, ...quoted].join(" "));
}

/** What the page offers for a finding that is only reported. @param {Finding} finding */
export function nextStep({ id, rule, table_name: table, step }) {
  const command = step?.command ?? [];
  if (rule === "secrets") return div(button("Erase them…", erase, { id }));
  if (rule !== "space") return command.length > 0 && note("The next step is: ", commandLine(command));
  if (command[0] === "clean") return div(button("Purge them…", () => purge("purge_retired", { table }), { id }));
  if (command.length === 1) return div(button("Shrink…", () => shrink({}), { id }));
  return el("a", { href: `#space?${new URLSearchParams(table ? { table } : {})}` }, "Choose what to give up");
}
