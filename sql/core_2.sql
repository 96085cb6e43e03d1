-- The tables and indexes that stored format 2 added.

CREATE INDEX main.tidy_ledger_by_successor ON tidy_ledger (table_name, by_key) WHERE by_key IS NOT NULL;
CREATE INDEX main.tidy_ledger_by_writer ON tidy_ledger (written_by);
CREATE INDEX main.tidy_ledger_past_by_writer ON tidy_ledger_past (written_by);

-- The long texts of retired rows, each once however many copies have it. The id is the text's digest.
CREATE TABLE main.tidy_texts ( /* sqlite-tidy */
  id   INTEGER PRIMARY KEY,
  text NOT NULL
);

-- The rows that the application's current INSERT or UPDATE may replace. REPLACE fires no delete trigger, so our index
-- triggers note them before the write and look for them after it.
CREATE TABLE main.tidy_displaced ( /* sqlite-tidy */
  index_name TEXT,
  link
);

-- The rows that a restore or an undo brought back, which no policy takes again.
CREATE TABLE main.tidy_spared ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  batch      INTEGER NOT NULL,
  digests    BLOB NOT NULL -- of their keys: eight bytes each, little-endian
);

-- Each backup that a batch wrote, with what proves that a file is still that one.
CREATE TABLE main.tidy_backups ( /* sqlite-tidy */
  id    INTEGER PRIMARY KEY,
  path  TEXT NOT NULL,
  proof TEXT NOT NULL -- its size and the time of its last change
);

-- Pairs of rows that were decided to be distinct. A decision holds while both rows have these digests.
CREATE TABLE main.tidy_decisions ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  a_key      NOT NULL,
  b_key      NOT NULL,
  columns    TEXT NOT NULL, -- JSON: those that the digests are of
  a_digest   INTEGER NOT NULL,
  b_digest   INTEGER NOT NULL,
  batch      INTEGER NOT NULL
);

CREATE TABLE main.tidy_stored_policies ( /* sqlite-tidy */
  name      TEXT NOT NULL PRIMARY KEY,
  spec      TEXT NOT NULL, -- JSON, as tidy_policy was given it
  last_run  TEXT,
  last_rows INTEGER,
  last_why  TEXT
) WITHOUT ROWID;

-- What makes dup_matches fast, for the tables that ask for it. src/find/match_index.rs describes the parts.
CREATE TABLE main.tidy_match_parts ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  part       INTEGER NOT NULL,
  data       BLOB NOT NULL,
  UNIQUE (table_name, part)
);

-- The keys of the rows that were written since their table's parts were.
CREATE TABLE main.tidy_match_pending ( /* sqlite-tidy */
  table_name TEXT COLLATE NOCASE,
  row_key
);
