// `Tidy`: a method for each SQL function, on a connection of the application's own. index.d.cts describes them.
"use strict";

// The extension's names for SQLite's result codes, for the errors of statements that do not call it.
/** @type {[RegExp, string][]} */
const RESULT_CODES = [
  [/^(SQLITE_(BUSY|LOCKED)|[56]$)/, "locked"],
  [/^(SQLITE_NOMEM|7$)/, "out_of_memory"],
  [/^(SQLITE_READONLY|8$)/, "read_only"],
  [/^(SQLITE_INTERRUPT|9$)/, "interrupted"],
  [/^(SQLITE_IOERR|10$)/, "io"],
  [/^(SQLITE_CORRUPT|11$)/, "damaged"],
  [/^(SQLITE_FULL|13$)/, "disk_full"],
  [/^(SQLITE_CONSTRAINT|19$)/, "refused"],
  [/^(SQLITE_NOTADB|26$)/, "not_a_database"],
];
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const BIG = "\u0000bigint";

class TidyError extends Error {
  /** @param {string} message @param {string} code @param {ErrorOptions} [options] */
  constructor(message, code, options) {
    super(message, options);
    this.name = "TidyError";
    this.code = code;
  }
}

/** `JSON.parse` would round a key past 2^53 to another row's. @param {string} json */
function parse(json) {
  const isBig = (/** @type {string} */ token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const exact = json.replace(STRING_OR_NUMBER, (token) => (isBig(token) ? JSON.stringify({ [BIG]: token }) : token));
  return JSON.parse(exact, (_, value) => (value?.[BIG] ? BigInt(value[BIG]) : value));
}

/** @param {any} value @returns {string} */
function stringify(value) {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Uint8Array) return stringify({ hex: Buffer.from(value).toString("hex") });
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  if (value instanceof Map) return stringify(Object.fromEntries(value));
  if (value instanceof Set) return stringify([...value]);
  if (typeof value !== "object" || value === null || value.toJSON) return JSON.stringify(value ?? null);
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return `{${entries.map(([name, inner]) => `${JSON.stringify(name)}:${stringify(inner)}`)}}`;
}

/** @param {unknown} value */
function bound(value) {
  if (typeof value === "boolean" || Number.isSafeInteger(value)) return BigInt(/** @type {number} */ (value));
  if (value instanceof Date) return value.toISOString();
  return typeof value === "object" && value !== null && !(value instanceof Uint8Array) ? stringify(value) : (value ?? null);
}

/** @param {unknown} value */
function fetched(value) {
  if (value instanceof Uint8Array) return { hex: Buffer.from(value).toString("hex") };
  return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Drops the optional arguments that were left undefined. @param {string} name @param {unknown[]} values */
function call(name, values) {
  while (values.length > 0 && values.at(-1) === undefined) values.pop();
  return `"${name.replaceAll('"', '""')}"(${values.map(() => "?")})`;
}

class Client {
  #db;

  /** @param {any} db */
  constructor(db) {
    this.#db = db;
  }

  /** @param {string} sql @param {unknown[]} values @returns {any[]} */
  rows(sql, ...values) {
    try {
      const statement = this.#db.prepare(sql);
      (statement.safeIntegers ?? statement.setReadBigInts)?.call(statement, true);
      // better-sqlite3 refuses `all` for a statement that returns no rows.
      if (statement.reader === false) {
        statement.run(...values.map(bound));
        return [];
      }
      const rows = /** @type {object[]} */ (statement.all(...values.map(bound)));
      return rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, fetched(value)])));
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** @param {string} name @param {unknown[]} values */
  report(name, ...values) {
    const sql = `SELECT ${call(name, values)} AS report`;
    return parse(this.rows(sql, ...values)[0].report);
  }

  /** @param {string} name @param {unknown[]} values */
  listing(name, ...values) {
    const sql = `SELECT * FROM ${call(name, values)}`;
    return this.rows(sql, ...values);
  }

  /** @param {any} cause */
  #explain(cause) {
    try {
      const [{ last }] = this.#db.prepare("SELECT tidy_last_error() AS last").all();
      const { message, code } = JSON.parse(last);
      // It may be an earlier statement's.
      if (cause.message.includes(message)) return new TidyError(message, code, { cause });
    } catch {
      // No call of ours has failed, or the connection is closed.
    }
    const result = String(cause.errcode ? cause.errcode & 0xff : cause.code);
    return new TidyError(cause.message, RESULT_CODES.find(([name]) => name.test(result))?.[1] ?? "sqlite", { cause });
  }

  /** @param {(() => unknown)} work */
  async suspended(work) {
    this.report("tidy_suspend");
    try {
      return await work();
    } finally {
      for (const warning of this.report("tidy_resume").warnings ?? []) process.emitWarning(`sqlite-tidy: ${warning}`);
    }
  }
}

const SCALARS = `clean compact decide dedupe erase forget merge policy preset profile prune purge relabel remember repair
  restore resume retire run setup suspend teardown traces undo`;
/** @type {[string, string][]} */
const REPORTS = [
  ...SCALARS.split(/\s+/).map((name) => /** @type {[string, string]} */ ([name, `tidy_${name}`])),
  ["scan", "tidy_scan_json"],
  ["doctor", "tidy_doctor_json"],
];
/** Each table-valued function, and its columns that hold JSON. */
const LISTINGS = {
  aliases: ["dup_aliases"],
  batchRows: ["tidy_batch_rows"],
  clusters: ["dup_clusters"],
  findingRows: ["tidy_finding_rows"],
  findings: ["tidy_findings", "assumes", "examples", "step"],
  groups: ["dup_groups", "dup_ids", "scope"],
  history: ["tidy_history"],
  labels: ["dup_labels"],
  matches: ["dup_matches"],
  outcomes: ["dup_rows"],
  pairs: ["dup_pairs"],
  policies: ["tidy_policies", "spec"],
  references: ["tidy_references", "option"],
  review: ["dup_review"],
};

/** @param {string} name @param {(this: Client, ...values: unknown[]) => unknown} value */
function define(name, value) {
  Object.defineProperty(Client.prototype, name, { value, writable: true, configurable: true });
}

for (const [method, name] of REPORTS) {
  define(method, function (...values) {
    return this.report(name, ...values);
  });
}
for (const [method, [name, ...json]] of Object.entries(LISTINGS)) {
  define(method, function (...values) {
    const rows = this.listing(name, ...values);
    for (const row of rows) for (const column of json) row[column] &&= parse(row[column]);
    return rows;
  });
}

module.exports = { Client, TidyError };
