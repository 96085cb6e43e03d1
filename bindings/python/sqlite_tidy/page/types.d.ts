// What screens.py and batches.py send to the page, and what its scripts share.

type Child = Node | string | null | undefined | false | Child[];
type Attributes = { [name: string]: string | number | boolean | null | ((event: any) => unknown) };
/** A key's JSON as text, since JavaScript would round a 64-bit integer. */
type Key = string;
/** A text in stretches, each with whether it is marked as a difference. */
type Runs = [text: string, isChanged: boolean][];

/** `path` is quoted for a shell. */
interface Info { name: string; path: string; read_only: boolean }
interface Scanned { table_name: string; kind: string | null; rows: number | null; bytes: number; estimated: boolean }
interface Bin { at: number; end: number; rows: number; copies: number }
interface Finding {
  id: string; rule: string; table_name: string | null; certainty: string; rows: number | null; bytes: number | null;
  summary: string; assumes: string[]; examples: string[] | null; action: string | null;
  step: { command: string[] | null } | null;
}
/** The rows of a finding that have one text. */
interface Line {
  finding: string; mark: string; rows: number; id: Key; text: Runs; why: string;
  keep_id: Key | null; keep_text: Runs | null; survivors: number;
}
/** `ticks` are by finding, and the texts that are `left` by mark. */
interface Choices {
  ticks: Record<string, boolean>; left: Record<string, { finding: string; rows: number }>;
  purge: boolean; save?: boolean;
}

/** `by` is the place in the cluster of the row that stays. */
interface Fate { verdict: "keep" | "junk" | "same" | "outdated"; by?: number }
/** Rows with one text have the same `wording`. */
interface Member {
  id: Key; text: Runs; wording: number; time: number | null; columns: string[]; protected: boolean;
  suggested: Fate; earlier_copies?: number;
}
interface Cluster { seen: string; scope: string[]; rows: Member[] }

interface Change { table: string; column?: string; action: string; rows: number }
interface Outcome {
  batch: number | null; rows: number; plan: string; as_of: string | null; warnings: string[]; references?: Change[];
  listed: { id: Key; text: string }[]; skipped: { id: Key; text: string }[]; skipped_total: number;
}
/** `title` also labels the button. What `isFinal` makes no batch. `done` says what was applied. */
interface Proposal { title: string; content: Child; isEmpty?: boolean; isFinal?: boolean; done(report: any): Child }

interface Batch {
  batch: number; at: number; operation: string; action: string | null; table_name: string | null; rows: number;
  reason: string | null; actor: string | null; backup: string | null; rules: string[] | null;
  side_effects: Change[] | null; undone_at: string | null; forgotten_at: string | null;
}
interface Taken {
  batch: number; table_name: string; id: Key; text: Runs; action: string; rule: string | null;
  keep_id: Key | null; keep_text: Runs | null;
}
