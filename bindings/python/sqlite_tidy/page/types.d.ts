// What actions.py sends to the page. A key is its JSON as text, since JavaScript would round a 64-bit integer.

type Key = string;
type Child = Node | string | null | undefined | false | Child[];
type Verdict = "same" | "distinct" | "supersedes";

interface Info {
  name: string;
  path: string;
  read_only: boolean;
}

/** One showing of a screen. `signal` is aborted when the user leaves it. */
interface Visit {
  info: Info;
  table: string | null;
  mode: string | null;
  signal: AbortSignal;
}

interface Scanned {
  table_name: string;
  kind: string | null;
  rows: number | null;
  bytes: number;
  copies: number | null;
  variants: number | null;
  held: number | null;
  note: string | null;
  estimated: boolean;
  command_line: string | null;
}

interface Finding {
  severity: string;
  message: string;
  fix: string | null;
}

interface Timeline {
  column: string | null;
  step: number;
  bins: { at: number; rows: number; copies: number }[];
  undated: number;
}

interface Profile {
  table: string;
  mark: string | null;
  has_text: boolean;
}

interface Outcome {
  batch: number | null;
  rows: number;
  plan: string;
  references?: { table: string; column: string; action: string; rows: number }[];
  skipped?: { id: Key; why: string }[];
  skipped_total?: number;
  warnings?: string[];
  warning_kinds?: string[];
  backup?: string;
}

interface Group {
  keep_id: Key;
  n: number;
  dup_ids: Key[];
  text: string;
  examples: string[];
  scope: Record<string, string>;
  first_at: string | number | null;
  last_at: string | number | null;
}

interface Copies extends Outcome {
  groups: number;
  held?: number;
  compared: string[];
  within: string[];
  duplicates: Group[];
  holds: { id: Key; keep_id: Key; why: string; text: string }[];
  wider?: { rows: number; why: string; options: { mode?: string } }[];
}

interface Pair {
  a: Key;
  b: Key;
  seen: string;
  score: number;
  by: string;
  conflict: string | null;
  passed_over: number;
  a_text: string;
  b_text: string;
  a_time: string | number | null;
  b_time: string | number | null;
  scope: Record<string, string>;
}

interface Decision {
  a: Key;
  b: Key;
  seen: string;
  verdict: Verdict;
}

interface Batch {
  batch: number;
  at: string;
  operation: string;
  table_name: string | null;
  rows: number;
  reason: string | null;
  actor: string | null;
  undone_at: string | null;
  forgotten_at: string | null;
}
