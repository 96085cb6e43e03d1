// Where the room goes, and the ways to get it back.

import { ask, info, remembered } from "./api.mjs";
import { button, card, choice, div, el, form, later, note, refresh, strong, tick } from "./dom.mjs";
import { count, facts, size } from "./format.mjs";
import { purge, shrink } from "./steps.mjs";
import { timeline } from "./timeline.mjs";

/** @type {Record<string, string>} */
const KINDS = {
  facts: "facts, which each stand alone",
  records: "records, which may look alike and differ",
  transcript: "a transcript, whose order matters",
  derived: "rebuilt from something else",
  overhead: "none of the application's rows",
};
const UNITS = [["days", "days"], ["last", "rows"], ["megabytes", "MB of the file"]];

/** The table that the address names, else the last one chosen, else the likeliest. @param {Scanned[]} scanned */
export function tableChoice(scanned) {
  const tables = scanned.filter(({ kind, rows }) => kind && kind !== "overhead" && rows);
  const names = tables.map((table) => table.table_name);
  const [last, keep] = remembered("table", { name: tables.find(({ kind }) => kind === "facts")?.table_name ?? "" });
  const [screen, query] = location.hash.split("?");
  if (query) keep({ name: new URLSearchParams(query).get("table") ?? last.name });
  history.replaceState(null, "", screen);
  const table = names.includes(last.name) ? last.name : names[0];
  const list = choice("Table", names.map((name) => [name]), table, (name) => keep({ name }) ?? refresh());
  return { table, picker: el("label.check", note("Table"), list) };
}

function shrinking() {
  /** @type {Parameters<typeof shrink>[0]} */
  const request = {};
  return el("div.toolbar", [
    tick("forget", "Give up undoing past batches", false, (on) => (request.older_than = on ? "0 days" : undefined)),
    tick("backups", "Delete the backups", false, (on) => (request.keep_backups = on ? 0 : undefined)),
    button("Shrink…", () => shrink(request), { id: "shrink" }),
  ]);
}

/** @param {string} table */
function pruning(table) {
  const amount = el("input", { type: "number", min: 1, value: 90, required: true, "aria-label": "Amount" });
  let unit = "days";
  const units = choice("Unit", UNITS, unit, (chosen) => (unit = chosen));
  const send = (value = "") => purge("prune", { table, [unit]: Number(value) });
  return form(send, "Keep only the last", amount, units, el("button", { id: "prune" }, "Prune…"));
}

/** @param {AbortSignal} signal */
export async function space(signal) {
  /** @type {{tables: Scanned[], bytes: number}} */
  const { tables, bytes } = await ask("tables", {}, signal);
  const { table, picker } = tableChoice(tables);
  const max = Math.max(1, ...tables.map((it) => it.bytes));
  const sizes = tables.filter(({ rows }) => rows !== 0).map(({ table_name, kind, rows, bytes, estimated }) =>
    el("li", [
      div(strong(table_name), note(facts(kind !== "overhead" && rows && count(rows), KINDS[kind ?? ""]))),
      el("span", `${estimated ? "≈ " : ""}${size(bytes)}`),
      el("meter", { max, value: bytes, "aria-hidden": "true" }),
    ]));
  const chart = () => later("Counting rows…", async (inner) => timeline(await ask("timeline", { table }, inner)));
  return [
    card(`${info.name} takes ${size(bytes)} on disk`, el("ul.sizes", sizes), shrinking()),
    table && card("Rows over time", picker, chart(), pruning(table)),
  ];
}
