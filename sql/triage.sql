-- Stored format 1: triage. Times named *_us are Unix microseconds, taken from the lines themselves.

CREATE TABLE main.triage_events ( /* sqlite-tidy */
  id             INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, so readers can follow it while old rows are pruned
  timestamp      TEXT NOT NULL,
  lane_id        TEXT NOT NULL,
  event          TEXT NOT NULL,
  critical_flags TEXT NOT NULL, -- JSON: the names of the rules that matched
  alert          INTEGER NOT NULL,
  severity       TEXT NOT NULL,
  matches        TEXT NOT NULL, -- JSON: each matched rule, its statement, and whether it alerted
  source         TEXT NOT NULL  -- the log's path, or '' for triage_feed
);

CREATE TABLE main.triage_lanes ( /* sqlite-tidy */
  lane_id      TEXT NOT NULL PRIMARY KEY,
  event        TEXT NOT NULL,
  signature    TEXT NOT NULL, -- the SHA-256 of event
  changed_at   TEXT NOT NULL,
  last_seen    TEXT NOT NULL,
  last_seen_us INTEGER NOT NULL
);
CREATE INDEX main.triage_lanes_by_age ON triage_lanes (last_seen_us);

CREATE TABLE main.triage_alerts ( /* sqlite-tidy */
  lane_id       TEXT NOT NULL,
  rule          TEXT NOT NULL,
  signature     TEXT NOT NULL, -- the SHA-256 of the statement, or under mask of its template
  alerted_at_us INTEGER NOT NULL,
  PRIMARY KEY (lane_id, rule, signature)
) WITHOUT ROWID;
CREATE INDEX main.triage_alerts_by_age ON triage_alerts (alerted_at_us);

CREATE TABLE main.triage_sources ( /* sqlite-tidy */
  source       TEXT NOT NULL PRIMARY KEY,
  position     TEXT, -- JSON: the file's inode and time, the bytes read, and the SHA-256 of the first and last of them
  previous     TEXT, -- JSON: the same for the file that was rotated away, which its writer may not have left yet
  lines        INTEGER NOT NULL DEFAULT 0,
  emitted      INTEGER NOT NULL DEFAULT 0,
  alerts       INTEGER NOT NULL DEFAULT 0,
  malformed    INTEGER NOT NULL DEFAULT 0,
  rule_matches INTEGER NOT NULL DEFAULT 0,
  rule_alerts  INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- How far the sqlite-tidy command has written each of its files.
CREATE TABLE main.triage_outputs ( /* sqlite-tidy */
  kind    TEXT NOT NULL,
  path    TEXT NOT NULL,
  last_id INTEGER NOT NULL, -- the last event written
  size    INTEGER NOT NULL, -- the file's bytes after it
  PRIMARY KEY (kind, path)
) WITHOUT ROWID;

-- Patterns are in the syntax of Rust's regex crate. {operator} stands for the names that count as the operator.
-- A match of a group named `unless` or `unless_…` does not count. src/triage/built_in.rs has the first rows.
CREATE TABLE main.triage_rules ( /* sqlite-tidy */
  name    TEXT NOT NULL PRIMARY KEY,
  pattern TEXT NOT NULL,
  enabled INTEGER NOT NULL DEFAULT 1
);
