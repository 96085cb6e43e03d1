// The scan as a picture, and the next step.

import { ask, scan } from "./api.mjs";
import { address, card, el, empty, load } from "./dom.mjs";
import { count, number, sentence, size } from "./format.mjs";
import { timeline } from "./timeline.mjs";

const WORTH_COMPACTING = 1e6;

/** @param {Visit} visit */
export async function overview({ signal }) {
  const scanned = await scan(signal);
  const tables = scanned.filter((table) => table.kind !== "overhead" && table.rows);
  if (!scanned.some((table) => table.rows || !table.kind)) {
    return empty("This database has no rows", "There is nothing to tidy yet.");
  }
  const findings = el("div");
  load(findings, "Checking references and indexes…", signal, doctor);
  const figures = [
    ["On disk", size(total(scanned, "bytes"))],
    ["Rows", number(total(tables, "rows"))],
    ["Exact copies", number(total(tables, "copies"))],
    ["Variants", number(total(tables, "variants"))],
    ["Held", number(total(tables, "held"))],
  ];
  return [
    nextStep(scanned),
    el("dl.figures.card", {}, figures.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)))),
    tables.length > 0 && timeline(most(tables, "copies"), signal),
    card("Tables", sizes(scanned)),
    card("Doctor", findings),
  ];
}

/** @typedef {"bytes" | "rows" | "copies" | "variants" | "held"} Measure */

/** @param {Scanned[]} tables @param {Measure} measure */
const total = (tables, measure) => tables.reduce((sum, table) => sum + (table[measure] ?? 0), 0);

/** @param {Scanned[]} tables @param {Measure} measure */
const most = (tables, measure) => [...tables].sort((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0));

/** @param {Scanned[]} tables */
function nextStep(tables) {
  /** @param {string} title @param {string} text @param {Child} link */
  const step = (title, text, link) =>
    el("section.next", { "aria-label": "Next step" }, el("div", {}, el("h2", {}, title), el("p", {}, text)), link);
  /** @param {string} href @param {string} label */
  const button = (href, label) => el("a.button.primary", { href }, label);

  const [copied] = most(tables, "copies");
  if (copied?.copies) {
    return step(
      `${count(copied.copies, "row")} of ${copied.table_name} ${copied.copies === 1 ? "is an exact copy" : "are exact copies"}`,
      "They can go with nothing lost. You see a preview first, and you can undo it afterwards.",
      button(address("copies", { table: copied.table_name }), "See the copies"),
    );
  }
  const [varied] = most(tables, "variants");
  if (varied?.variants) {
    return step(
      `${varied.table_name} has ${count(varied.variants, "variant")}`,
      "A variant differs from another row only in case, spacing or closing punctuation.",
      button(address("copies", { table: varied.table_name, mode: "normalized" }), "See the variants"),
    );
  }
  const [overhead] = most(tables.filter((table) => table.kind === "overhead"), "bytes");
  if (overhead?.command_line && overhead.bytes > Math.max(WORTH_COMPACTING, total(tables, "bytes") / 4)) {
    const text = "This command previews how to get the space back.";
    return step(`${size(overhead.bytes)} is overhead: ${overhead.table_name}`, text, el("code", {}, overhead.command_line));
  }
  if (tables.some((table) => table.kind === "facts" && table.rows)) {
    const text = "Rows that say the same in other words need your eyes.";
    return step("No copies can go unasked", text, button("#review", "Review similar rows"));
  }
  return step("No copies can go unasked", "No table holds stand-alone facts. The notes below say what each holds.", null);
}

/** @param {Scanned[]} scanned */
function sizes(scanned) {
  const listed = scanned.filter((table) => table.rows !== 0);
  const largest = Math.max(1, ...listed.map((table) => table.bytes));
  const headings = ["Rows", "Copies", "Variants", "Held"];
  const head = [el("th", {}, "Table"), el("th", {}, "Size"), headings.map((name) => el("th.number", {}, name))];
  const rows = listed.map((table) => {
    const bar = el(table.kind === "overhead" ? "div.bar.overhead" : "div.bar", {}, el("div"));
    bar.style.width = `${(100 * table.bytes) / largest}%`;
    bar.style.setProperty("--copies", `${(100 * (table.copies ?? 0)) / (table.rows || 1)}%`);
    const isTable = table.kind !== null && table.kind !== "overhead";
    const href = address("copies", { table: table.table_name });
    const name = [
      isTable ? el("a", { href }, table.table_name) : table.table_name,
      " ",
      el("span.tag", {}, table.kind ?? "not examined"),
      table.note && el("p.note", {}, sentence(table.note)),
      table.kind === "overhead" && table.command_line && el("code", {}, table.command_line),
    ];
    const counts = [table.rows, table.copies, table.variants, table.held].map((value, at) =>
      el(value ? "td.number" : "td.number.nil", { "data-label": headings[at] }, value === null ? "–" : number(value)),
    );
    const bytes = el("span", {}, `${table.estimated ? "≈ " : ""}${size(table.bytes)}`);
    const sized = el("td.size", {}, el("div", {}, bytes, el("div", {}, bar)));
    return el("tr", {}, el("th", { scope: "row" }, name), sized, counts);
  });
  const unlisted = scanned.length - listed.length;
  return [
    el("table.sizes", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, rows)),
    el(
      "p.note",
      {},
      "The orange part of a bar is the share of rows that are copies. Held rows repeat a text, but stay for a reason.",
      unlisted > 0 && ` Not listed: ${count(unlisted, "empty table")}.`,
    ),
  ];
}

/** @param {AbortSignal} signal */
async function doctor(signal) {
  /** @type {{findings: Finding[]}} */
  const { findings } = await ask("doctor", {}, signal);
  /** @param {Finding[]} some */
  const list = (some) => el("ul.findings", {}, some.map(finding));
  const faults = findings.filter(({ severity }) => severity !== "info");
  const remarks = findings.filter(({ severity }) => severity === "info");
  return [
    faults.length ? list(faults) : el("p", {}, "The doctor found no faults."),
    remarks.length > 0 && el("details", {}, el("summary", {}, count(remarks.length, "remark")), list(remarks)),
  ];
}

/** @param {Finding} finding */
function finding({ severity, message, fix }) {
  const words = el("div", {}, el("p", {}, sentence(message)), fix && el("code", {}, fix));
  return el("li", {}, el("span.tag", { "data-severity": severity }, severity), words);
}
