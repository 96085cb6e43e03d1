// What the screens that write have in common: the choice to retire or purge, and the last look before applying.

import { Failure } from "./api.mjs";
import { announce, byId, choice, el, fill, problem } from "./dom.mjs";
import { count, key, number, sentence } from "./format.mjs";

const SKIPS_SHOWN = 5;

/** @type {Record<string, string>} */
const FATES = {
  repoint: "will point at the row that stays",
  null: "will be set to NULL",
  delete: "will be deleted too",
  merge: "will merge with an equal row",
  ignore: "will be left pointing at nothing",
};

/** @param {boolean} purge @param {(purge: boolean) => void} onChange */
export function actionChoice(purge, onChange) {
  /** @type {[string, string][]} */
  const actions = [
    ["retire", "Retire: keep in the table"],
    ["purge", "Purge: delete from the table"],
  ];
  return choice("Action", actions, purge ? "purge" : "retire", (action) => onChange(action === "purge"));
}

/** Says whether the application will stop seeing the rows. @param {Profile} profile @param {boolean} purge */
export function effect({ table, mark }, purge) {
  /** @param {string} title @param {string} text */
  const say = (title, text) =>
    el(purge || mark ? "p.effect" : "p.effect.caution", {}, el("strong", {}, title), " ", text);
  if (purge) {
    return say("The application will stop seeing these rows.", `Purging deletes them from ${table}, after a backup.`);
  }
  if (mark) {
    return say(
      `The application will stop seeing these rows wherever it honours ${mark}.`,
      `Retiring sets that column, and leaves them in ${table}.`,
    );
  }
  return say(
    "The application will still see these rows.",
    `Retiring leaves them in ${table}, and hides them only from sqlite-tidy and its views.`,
  );
}

/** What else a batch would do, and what it would leave out. @param {Outcome} report */
export function consequences({ references = [], skipped = [], skipped_total, warnings = [], warning_kinds = [] }) {
  /** @param {Child[]} items */
  const points = (items) => el("ul.points", {}, items.map((item) => el("li", {}, item)));
  /** @param {string} title @param {Child[]} items */
  const list = (title, items) => items.length > 0 && [el("h3", {}, title), points(items)];
  // That a row stays is no risk, and `effect` says whether one is still visible.
  const kept = warnings.filter((_, at) => warning_kinds[at] === "rows_kept");
  const risks = warnings.filter((_, at) => !["rows_kept", "still_visible"].includes(warning_kinds[at]));
  const skips = skipped.slice(0, SKIPS_SHOWN).map(({ id, why }) => `Row ${key(id)}: ${why}`);
  const unlisted = (skipped_total ?? skipped.length) - skips.length;
  const moves = references.map(({ table, column, action, rows }) => [
    el("code", {}, `${table}.${column}`),
    ` in ${count(rows, "row")} ${FATES[action] ?? action}.`,
  ]);
  return [
    list("References", moves),
    list("Skipped", unlisted > 0 ? [...skips, `and ${number(unlisted)} more`] : skips),
    list("Warnings", risks.map(sentence)),
    kept.length > 0 && el("details", {}, el("summary", {}, "Why some repeats stay"), points(kept.map(sentence))),
  ];
}

/** @param {string} done @param {Outcome} report */
export function announceBatch(done, { batch, backup }) {
  announce(
    el("strong", {}, done),
    batch !== null && [` This is batch ${batch}, which you can undo in `, el("a", { href: "#history" }, "History"), "."],
    backup && el("p.note", {}, `Backup: ${backup}`),
  );
}

/**
 * @typedef {object} Proposal
 * @property {string} title
 * @property {Child} content
 * @property {string | null} verb The button's label, or null when there is nothing that can be applied.
 * @property {boolean} [isDestructive]
 * @property {boolean} [takesReason]
 * @property {(reason: string) => Promise<void>} apply
 */

/** A dialog that previews, and applies just what it shows. @param {(signal: AbortSignal) => Promise<Proposal>} propose */
export function confirm(propose) {
  const closed = new AbortController();
  const dialog = /** @type {HTMLDialogElement} */ (el("dialog", { "aria-labelledby": "dialog-title" }));
  const reason = /** @type {HTMLInputElement} */ (el("input", { type: "text", maxlength: 500 }));
  let isApplying = false;
  dialog.addEventListener("cancel", (event) => isApplying && event.preventDefault());
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });

  /** @param {string} title @param {Child} content @param {Child} action */
  function show(title, content, action) {
    const heading = el("h2", { id: "dialog-title", tabindex: -1 }, title);
    const cancel = !isApplying && el("button", { click: () => dialog.close() }, action ? "Cancel" : "Close");
    fill(dialog, heading, el("div.content", {}, content), el("div.buttons", {}, cancel, action));
    heading.focus();
  }
  /** @param {string} doing */
  const spinner = (doing) => el("div.loading", { role: "status" }, el("span.spinner"), doing);
  /** @param {string} label @param {() => void} click */
  const retry = (label, click) => el("button.primary", { click }, label);

  async function preview() {
    show("Preview", spinner("Working out what would change…"), null);
    try {
      const proposal = await propose(closed.signal);
      const { title, content, verb, isDestructive, takesReason } = proposal;
      const field = verb && takesReason && el("label.field", {}, el("span", {}, "Reason, for the history"), reason);
      const click = () => apply(proposal);
      show(title, [content, field], verb && el(isDestructive ? "button.danger" : "button.primary", { click }, verb));
    } catch (error) {
      show("Preview", problem(error), retry("Try again", preview));
    }
  }

  /** @param {Proposal} proposal */
  async function apply(proposal) {
    isApplying = true;
    show(proposal.title, spinner("Applying…"), null);
    try {
      await proposal.apply(reason.value);
      dialog.close();
      byId("notice").focus();
      window.scrollTo(0, 0);
    } catch (error) {
      isApplying = false;
      const code = error instanceof Failure ? error.code : "offline";
      const isUnknown = code === "offline" || code === "internal";
      const outcome = isUnknown ? "History will show whether it was applied." : "Nothing was changed.";
      const again = code === "stale_plan" ? retry("Preview again", preview) : retry("Try again", () => apply(proposal));
      show(proposal.title, [problem(error), el("p", {}, outcome)], again);
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  preview();
}
