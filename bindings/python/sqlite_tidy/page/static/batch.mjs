// The last look before any change: a dialog that previews, and applies just what it shows.

import { ask, Failure, info, write } from "./api.mjs";
import { button, byId, caution, choice, div, el, fill, note, points, problem, progress, refresh } from "./dom.mjs";
import { count, key, number, sentence } from "./format.mjs";

/** @type {Record<string, string>} */
const FATES = {
  repoint: "will point at the row that stays",
  null: "will be set to NULL",
  delete: "will be deleted too",
  merge: "will merge with an equal row",
  ignore: "will be left pointing at nothing",
};
const ACTIONS = [["purge", "Purge: delete them"], ["retire", "Retire: only mark them"]];

/**
 * The end of a screen's bar.
 * @param {boolean} purge @param {(changes: {purge: boolean}) => void} keep @param {(() => void) | false} preview
 */
export const toPreview = (purge, keep, preview) => [
  choice("Action", ACTIONS, purge ? "purge" : "retire", (action) => keep({ purge: action === "purge" })),
  el("button.primary", { id: "preview", disabled: !preview, click: preview }, "Preview"),
];

export const effect = (purge = true) =>
  purge
    ? el("p.effect", "The rows are deleted after a backup, so the application stops seeing them. History can undo it.")
    : caution("The rows stay. The application still sees them, unless their table has a column for deleted rows.");

/** @param {Change[] | null | undefined} changes */
export const triggered = (changes) =>
  changes?.map(({ table, action, rows }) => note(`Triggers changed ${count(rows)} of ${table} (${action}).`));

/** @param {Outcome["listed"]} lines @param {number} total */
const some = (lines, total) =>
  lines.map(({ id, text }) => `Row ${key(id)}${text && ": "}${text}`)
    .concat(lines.length && total > lines.length ? `and ${number(total - lines.length)} more` : []);

/** @param {Outcome} report */
const consequences = ({ rows, listed, references = [], skipped, skipped_total, warnings }) => [
  points("Rows", some(listed, rows)),
  points("References", references.map((it) => `${it.table}.${it.column} in ${count(it.rows)} ${FATES[it.action]}.`)),
  points("Skipped", some(skipped, skipped_total)),
  points("Warnings", warnings.map(sentence)),
];

/** @param {string} action @param {object} request @param {(preview: any) => Proposal} propose */
export function confirm(action, request, propose) {
  const dialog = /** @type {HTMLDialogElement} */ (el("dialog", { "aria-labelledby": "dialog-title" }));
  const reason = /** @type {HTMLInputElement} */ (el("input", { type: "text", maxlength: 500 }));
  let [work, isApplying] = [new AbortController(), false];
  dialog.addEventListener("cancel", (event) => isApplying && event.preventDefault());
  dialog.addEventListener("leave", () => isApplying || dialog.close());
  dialog.addEventListener("close", () => {
    if (!isApplying) work.abort();
    dialog.remove();
  });

  /** @param {string} title @param {Child} content @param {Child[]} buttons */
  function show(title, content, ...buttons) {
    const heading = el("h2", { id: "dialog-title", tabindex: -1 }, title);
    fill(dialog, heading, el("div.content", content), el("div.buttons", buttons));
    heading.focus();
  }
  const close = button("Close", () => dialog.close());
  const again = button("Preview again", preview, { class: "primary" });
  function finish() {
    dialog.close();
    refresh();
  }

  async function preview() {
    show("Preview", progress("Working out what would change…", (work = new AbortController())));
    try {
      // An undo has no preview.
      const report = action === "undo" ? null : await ask(action, request, work.signal);
      const proposal = propose(report);
      const { title, content, isEmpty, isFinal } = proposal;
      const canApply = !isEmpty && !info.read_only;
      const field = canApply && !isFinal && el("label.field", note("Reason, for the history"), reason);
      // The second half of a double click was aimed at whatever opened this.
      const go = button(title, (event) => event.detail < 2 && apply(proposal, report ?? {}), { class: "danger" });
      const heading = isEmpty ? "Nothing would change" : title;
      show(heading, [content, report && consequences(report), field], close, canApply && go);
    } catch (error) {
      const isStale = error instanceof Failure && ["stale_list", "not_found"].includes(error.code);
      show("Preview", problem(error), close, isStale ? button("List them again", finish) : again);
    }
  }

  /** @param {Proposal} proposal @param {Outcome} preview */
  async function apply({ title, isFinal, done }, { plan, as_of }) {
    isApplying = true;
    show(title, progress("Applying…", (work = new AbortController())));
    try {
      const report = await write(action, { ...request, plan, as_of, reason: reason.value }, work.signal);
      const undo = !isFinal && report.batch && note(`This is batch ${report.batch}, which History can undo.`);
      const dismiss = button("Dismiss", () => fill(byId("notice")), { class: "quiet" });
      fill(byId("notice"), el("div.banner.good", div(done(report), undo, triggered(report.side_effects)), dismiss));
      finish();
    } catch (error) {
      const code = error instanceof Failure ? error.code : "internal";
      // Compacting and erasing commit in several steps.
      const isUnsure = ["offline", "internal"].includes(code) || ["compact", "erase"].includes(action);
      const outcome = isUnsure && code !== "stale_plan" ? "It may be done in part." : "Nothing was changed.";
      show(title, [problem(work.signal.aborted ? new Failure("interrupted") : error), el("p", outcome)], close, again);
    }
    isApplying = false;
  }

  document.body.append(dialog);
  dialog.showModal();
  preview();
}
