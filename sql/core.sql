-- Profiles, history, the ledger and the journal. core_2.sql has what stored format 2 added to them.

CREATE TABLE main.tidy_tables ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE PRIMARY KEY,
  profile    TEXT, -- JSON; NULL until tidy_setup
  installed  TEXT, -- JSON: the views and triggers asked for, and whether they are torn down
  witness    TEXT  -- JSON: the columns that the ledger's row_time and row_text come from, and the mark
) WITHOUT ROWID;

CREATE TABLE main.tidy_batches ( /* sqlite-tidy */
  batch        INTEGER PRIMARY KEY,
  at           TEXT NOT NULL,
  operation    TEXT NOT NULL,
  table_name   TEXT,
  row_count    INTEGER NOT NULL,
  ids          TEXT NOT NULL, -- JSON, as in the report
  reason       TEXT,
  actor        TEXT,
  undone_at    TEXT,
  forgotten_at TEXT,
  action       TEXT,
  backup       TEXT,
  rules        TEXT, -- JSON
  side_effects TEXT  -- JSON, as in the report
);

-- An entry holds only while its row still has this time and text, so it never passes to a row that takes the key.
CREATE TABLE main.tidy_ledger ( /* sqlite-tidy */
  table_name  TEXT NOT NULL COLLATE NOCASE,
  row_key     NOT NULL,
  state       TEXT NOT NULL,
  mark_column TEXT,    -- the host's soft-delete column, if it was written
  row_time,
  row_text,
  reason      TEXT,
  at          TEXT NOT NULL,
  batch       INTEGER, -- the batch that retired the row; NULL for the guard
  written_by  INTEGER, -- the batch that last wrote this entry
  mark_before,
  by_table    TEXT,    -- set when the survivor or successor is in another table
  by_key,
  by_time,
  by_digest   INTEGER, -- of that row's text; NULL where it equals row_text
  text_id     INTEGER, -- set instead of row_text where that is long, and in tidy_texts
  PRIMARY KEY (table_name, row_key)
) WITHOUT ROWID;

-- Entries that a batch ended or replaced, kept for its undo.
CREATE TABLE main.tidy_ledger_past ( /* sqlite-tidy */
  ended_by   INTEGER NOT NULL,
  table_name TEXT NOT NULL COLLATE NOCASE,
  row_key    NOT NULL,
  state, mark_column, row_time, row_text, reason, at, batch, written_by, mark_before, by_table, by_key,
  by_time, by_digest, text_id,
  PRIMARY KEY (ended_by, table_name, row_key)
) WITHOUT ROWID;

-- What each batch changed, in order. docs/architecture.md describes the kinds and the packing of data.
CREATE TABLE main.tidy_journal ( /* sqlite-tidy */
  batch      INTEGER NOT NULL,
  part       INTEGER NOT NULL,
  kind       TEXT NOT NULL,
  table_name TEXT NOT NULL,
  layout     TEXT NOT NULL, -- JSON
  data       BLOB NOT NULL,
  PRIMARY KEY (batch, part)
);
