// A table's groups of copies: choose, untick, preview and apply.

import { ask } from "./api.mjs";
import { actionChoice, announceBatch, confirm, consequences, effect } from "./batch.mjs";
import { address, card, choice, el, empty, fill, load } from "./dom.mjs";
import { count, key, number, sentence, time } from "./format.mjs";
import { onTable, scopeTags } from "./tables.mjs";

const FIRST_GROUPS = 50;
const MOST_GROUPS = 800;

/** @type {[string, string][]} */
const MODES = [
  ["exact", "Exact: the same text"],
  ["normalized", "Normalized: case and spacing aside"],
  ["template", "Template: numbers and ids aside"],
  ["similar", "Similar: a typo apart"],
];

/** @param {Visit} visit */
export const copies = (visit) => onTable("copies", visit, (profile, picker) => screen(visit, profile, picker));

/** @param {Visit} visit @param {Profile} profile @param {HTMLElement} picker */
function screen({ info, signal, mode }, profile, picker) {
  const { table } = profile;
  const search = { table, mode: mode ?? "exact", strict: true, purge: !profile.mark };
  /** The unticked groups, by survivor. @type {Set<Key>} */
  const unticked = new Set();
  const results = el("div");
  let limit = FIRST_GROUPS;

  const refresh = () =>
    load(results, `Looking for copies in ${table}…`, signal, async (inner) =>
      listing(await ask("copies", { ...search, except: [], limit }, inner)),
    );

  /** @param {Partial<typeof search>} change */
  function update(change) {
    Object.assign(search, change);
    window.history.replaceState(null, "", address("copies", { table, mode: search.mode }));
    refresh();
  }

  /** @param {Copies} report */
  function listing(report) {
    const summary = el("div");
    const boxes = report.duplicates.map(({ keep_id, n }) => {
      const label = `Include the ${count(n - 1, "copy", "copies")} of row ${key(keep_id)}`;
      const box = el("input", { type: "checkbox", "aria-label": label, checked: !unticked.has(keep_id) });
      box.addEventListener("change", () => tick([keep_id], unticked.has(keep_id)));
      return /** @type {HTMLInputElement} */ (box);
    });
    let rows = 0;

    /** @param {Key[]} survivors @param {boolean} isTicked */
    function tick(survivors, isTicked) {
      for (const survivor of survivors) {
        if (isTicked) unticked.delete(survivor);
        else unticked.add(survivor);
      }
      boxes.forEach((box, at) => (box.checked = !unticked.has(report.duplicates[at].keep_id)));
      const left = report.duplicates.filter((group) => unticked.has(group.keep_id));
      rows = Math.max(0, report.rows - left.reduce((sum, group) => sum + group.n - 1, 0));
      fill(
        summary,
        el("p.total", {}, count(rows, "row")),
        el("p.note", {}, `in ${number(report.groups - left.length)} of ${count(report.groups, "group")}`),
      );
    }
    tick([], true);

    const held = report.holds.length > 0 && holds(report);
    if (!report.groups) return el("div.stack", {}, none(report), held);
    const survivors = report.duplicates.map((group) => group.keep_id);
    const unseen = report.groups - survivors.length;
    const all = unseen ? "those listed" : "all";
    const heading = el(
      "div.heading",
      {},
      el("div", {}, el("h2", {}, `${count(report.groups, "group")}, largest first`), el("p.note", {}, compared(report))),
      el(
        "div",
        {},
        el("button.quiet", { click: () => tick(survivors, true) }, `Tick ${all}`),
        el("button.quiet", { click: () => tick(survivors, false) }, `Untick ${all}`),
      ),
    );
    const groups = el("ul.groups", {}, report.duplicates.map((one, at) => group(one, boxes[at])));
    const list = el("section.card", { "aria-label": "Groups" }, heading, groups, unlisted(report));
    const side = card(
      search.purge ? "To purge" : "To retire",
      el("div", { "aria-live": "polite" }, summary),
      effect(profile, search.purge),
      el("button.primary.wide", { click: () => confirm((closed) => propose(closed, rows, unseen)) }, "Preview…"),
      consequences(report),
    );
    return el("div.columns", {}, el("div.side", {}, side), el("div.stack", {}, list, held));
  }

  /** @param {Copies} report */
  function unlisted({ groups, duplicates }) {
    const more = groups - duplicates.length;
    const click = () => {
      limit *= 4;
      refresh();
    };
    const text = `${count(more, "smaller group")} not listed here ${more === 1 ? "is" : "are"} included too.`;
    const button = limit < MOST_GROUPS && el("button", { click }, "List more");
    return more > 0 && el("div.heading.more", {}, el("p", {}, text), button);
  }

  /** @param {Copies} report */
  function none(report) {
    const wider = (report.wider ?? []).map(({ rows, why, options: { mode } }) => {
      const label = `See ${count(rows, "row")} that ${why}`;
      return mode && el("a.button.primary", { href: address("copies", { table, mode }) }, label);
    });
    const review = el("a.button", { href: address("review", { table }) }, "Review similar rows");
    const nothing = empty(`No copies to remove in ${table}`, compared(report), el("div.buttons", {}, wider, review));
    return el("div.card", {}, nothing, consequences(report));
  }

  /** @param {AbortSignal} closed @param {number} ticked @param {number} unseen Groups that are not listed. */
  async function propose(closed, ticked, unseen) {
    const request = { ...search, except: [...unticked] };
    /** @type {Copies} */
    const preview = await ask("copies", { ...request, limit: 0 }, closed);
    const action = `${request.purge ? "Purge" : "Retire"} ${count(preview.rows, "row")}`;
    const groups = `One row stays in each of ${count(preview.groups, "group")}. You can undo this in History.`;
    const cautions = [
      preview.rows !== ticked && `The list came to ${count(ticked, "row")}, so the table may have changed since.`,
      unseen > 0 && `This includes ${count(unseen, "group")} that the list does not show.`,
      ["template", "similar"].includes(request.mode) && "In this mode a copy can differ from the row that stays.",
    ];
    return {
      title: preview.rows ? `${action} of ${table}` : "Nothing would change",
      content: [
        preview.rows ? [effect(profile, request.purge), el("p", {}, groups)] : el("p", {}, "No ticked row can go."),
        cautions.map((caution) => caution && el("p.effect.caution", {}, caution)),
        consequences(preview),
        info.read_only && el("p.note", {}, "This page is read-only, so it cannot apply this."),
      ],
      verb: preview.rows && !info.read_only ? action : null,
      isDestructive: request.purge,
      takesReason: true,
      apply: async (/** @type {string} */ reason) => {
        /** @type {Outcome} */
        const report = await ask("clean", { ...request, plan: preview.plan, reason });
        announceBatch(`${request.purge ? "Purged" : "Retired"} ${count(report.rows, "row")} of ${table}.`, report);
        refresh();
      },
    };
  }

  refresh();
  const change = (/** @type {any} */ event) => update({ strict: event.target.checked });
  const toolbar = el(
    "div.toolbar",
    {},
    picker,
    choice("Mode", MODES, search.mode, (mode) => update({ mode })),
    actionChoice(search.purge, (purge) => update({ purge })),
    el("label.check", {}, el("input", { type: "checkbox", checked: true, change }), "Hold rows that differ in other columns"),
  );
  return [toolbar, results];
}

/** @param {Copies} report */
function compared({ compared, within }) {
  return `Compared on ${compared.join(", ")}${within.length ? `, within each ${within.join(", ")}` : ""}.`;
}

/** @param {Group} group @param {HTMLElement} box */
function group({ keep_id, n, dup_ids, text, scope, first_at, last_at, examples }, box) {
  const span = [...new Set([time(first_at), time(last_at)])].filter(Boolean).join(" to ");
  const others = n - 1 - dup_ids.length;
  const going = `${dup_ids.map(key).join(", ")}${others ? ` and ${number(others)} more` : ""}`;
  return el(
    "li",
    {},
    el("label", {}, box, el("span.times", {}, `×${number(n)}`)),
    el(
      "div",
      {},
      el("p.text", { dir: "auto" }, text),
      examples.map((example) => el("p.text.example", { dir: "auto" }, example)),
      el("p.note", {}, el("strong", {}, `Keeps row ${key(keep_id)}`), ` · takes ${going}`),
      el("div.tags", {}, scopeTags(scope), span && el("span.note", {}, span)),
    ),
  );
}

/** @param {Copies} report */
function holds({ holds, held = 0 }) {
  const items = holds.map(({ id, keep_id, why, text }) => {
    const note = el("p.note", {}, el("strong", {}, `Row ${key(id)}`), `, like row ${key(keep_id)}: ${sentence(why)}`);
    return el("li", {}, el("div", {}, el("p.text", { dir: "auto" }, text), note));
  });
  const listed = held > holds.length ? ` The first ${number(holds.length)} are listed.` : "";
  const note = el("p.note", {}, `These look like copies, but they stay.${listed}`);
  return card(count(held, "held row"), note, el("ul.groups", {}, items));
}
