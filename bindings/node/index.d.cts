/** A better-sqlite3 `Database`, or a node:sqlite `DatabaseSync` opened with `allowExtension: true`. */
export interface Db {
  loadExtension(path: string): unknown;
}

/** The library's path, for `loadExtension` or the sqlite3 shell's `.load`. */
export function getLoadablePath(): string;

/** Loads the extension into a connection. */
export function load(db: Db): void;

export type Row = Record<string, unknown>;
/** An integer is a bigint only where a number would round it. */
export type Key = number | bigint | string | { hex: string } | Key[];
/** One key, text like "95, 99-101", a list of keys, or conditions like `{ older_than: "30 days" }`. */
export type Selection = Key | Row | null;
export type Verdict = "same" | "supersedes" | "distinct" | "junk";
export type Certainty = "safe" | "likely" | "possible";

/** Options have their names in SQL. The extension refuses one that it does not know. */
export interface Options {
  [option: string]: unknown;
}

export interface BatchOptions extends Options {
  /** Without it, the call is a preview. */
  apply?: boolean;
  /** A preview's `plan`. The call refuses unless it would do just what that showed. */
  plan?: string;
  expect?: number;
  purge?: boolean;
  reason?: string;
  actor?: string;
}

export interface FindingOptions extends Options {
  table?: string;
  /** "likely", a rule, "RULE:possible", or a finding's id. */
  take?: string | string[];
  /** The names of SQL functions on this connection. */
  embed?: string;
  judge?: string;
}

export interface CleanOptions extends BatchOptions, FindingOptions {
  leave?: (string | { table: string; ids: Key[] })[];
  /** A preview's `as_of`. With its `plan`, rows that were inserted since are ignored. */
  as_of?: unknown;
  only?: boolean;
  save?: boolean;
}

export interface Report extends Row {
  applied: boolean;
  batch: number | null;
  rows: number;
  /** The first 1,000. */
  ids: Key[];
  plan?: string;
  backup?: string;
  skipped?: { id: Key; why: string }[];
  references?: { table: string; column: string; action: string; rows: number }[];
  warnings?: string[];
  warning_kinds?: string[];
}

export interface CleanReport extends Report {
  as_of?: unknown;
  findings?: { id: string; rule: string; table: string; certainty: Certainty; rows: number }[];
}

export interface SetupReport extends Report {
  views: string[];
  triggers: string[];
  script?: string;
}

export interface Finding {
  id: string;
  rule: string;
  table_name: string;
  certainty: Certainty;
  rows: number;
  bytes: number;
  summary: string;
  assumes: { table: string; sentence: string; option: Options | null }[];
  examples: string[];
  /** Null for a finding that is only reported. Its `step` then says what to do. */
  action: "purge" | "supersede" | "mend" | null;
  step: { sql: string | null; command: string[] | null } | null;
}

export interface FindingRow extends Row {
  id: Key;
  text: string | null;
  keep_id: Key | null;
  keep_text: string | null;
  why: string;
  finding: string;
  table_name: string;
}

export interface Group extends Row {
  keep_id: Key;
  n: number;
  dup_ids: Key[];
  text: string;
}

export interface Pair extends Row {
  a: Key;
  b: Key;
  score: number;
}

export interface Batch extends Row {
  batch: number;
  at: string;
  operation: string;
  table_name: string | null;
  rows: number;
  reason: string | null;
  undone_at: string | null;
}

export class TidyError extends Error {
  /** A stable name for the kind of failure, such as "not_found", "stale_plan" or "locked". */
  code: string;
}

/** A method for each SQL function. Calls are synchronous, and join the connection's transaction if one is open. */
export class Tidy {
  /** Loads the extension into the connection, which stays yours to close. */
  constructor(db: Db);

  findings(options?: FindingOptions): Finding[];
  findingRows(id: string | string[], options?: FindingOptions): FindingRow[];
  /** Takes the safe findings, and those that `take` names. */
  clean(options?: CleanOptions): CleanReport;
  /** Inserts the row at once, or folds it into its live equal. */
  remember(table: string, row: object, options?: Options): { id: Key; action: "inserted" | "folded" };

  scan(): Row[];
  doctor(): Row[];
  profile(table: string, options?: Options): Row;
  references(table: string, options?: Options): Row[];
  groups(table: string, options?: Options): Group[];
  /** `dup_rows`: what would become of each repeated row, and why. */
  outcomes(table: string, options?: Options): Row[];
  pairs(table: string, options?: Options): Pair[];
  review(table: string, options?: Options): Pair[];
  clusters(table: string, options?: Options): Row[];
  matches(table: string, query: string, options?: Options): { id: Key; score: number; state: string; text: string }[];
  aliases(table: string, options?: Options): Row[];
  labels(column: string, options?: Options): Row[];

  dedupe(table: string, options?: BatchOptions): Report;
  retire(table: string, selection: Selection, options?: BatchOptions): Report;
  restore(table: string, selection: Selection, options?: BatchOptions): Report;
  purge(table: string, selection: Selection, options?: BatchOptions): Report;
  prune(table: string, selection: Selection, options?: BatchOptions): Report;
  merge(table: string, pairs: Record<string, Key> | [Key, Key][], options?: BatchOptions): Report;
  relabel(column: string, renames: Record<string, string>, options?: BatchOptions): Report;
  decide(table: string, decisions: [Key, Key | null, Verdict][], options?: BatchOptions): Report;
  repair(options?: BatchOptions): Report;

  history(): Batch[];
  batchRows(batch: number, options?: Options): Row[];
  /** Reverses a batch at once: the latest if none is given, and none if it is null. */
  undo(batch?: number | null, options?: Options): Report;
  forget(batches: Selection, options?: BatchOptions): Report;

  setup(table: string, options?: Options): SetupReport;
  preset(name: string, options?: Options): SetupReport;
  teardown(table: string): SetupReport;
  suspend(options?: { apply?: boolean }): SetupReport & { own_tables: string[] };
  resume(): SetupReport;
  /** Runs a migration between `suspend` and `resume`. It resumes after a failure too. */
  suspended<T>(migration: () => T): Promise<Awaited<T>>;

  compact(options?: BatchOptions): Report;
  erase(text: string | null, options?: BatchOptions): Report;
  traces(text: string): Row;
  /** Stores a policy at once. Null drops it. */
  policy(name: string, spec: Options | null): Report;
  policies(): Row[];
  run(options?: BatchOptions): Report;

  /** Any statement. Objects and arrays are bound as JSON, and a blob comes back as `{ hex: "00ff" }`. */
  rows<T = Row>(sql: string, ...values: unknown[]): T[];
  /** Calls a scalar function that returns JSON, and parses it. */
  report<T = Row>(name: string, ...values: unknown[]): T;
  /** The rows of a table-valued function. */
  listing<T = Row>(name: string, ...values: unknown[]): T[];
}
