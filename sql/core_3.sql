-- The tables that stored format 3 added.

-- When a survivor's text was last stored, by a copy that has since gone. An age counts from then.
CREATE TABLE main.tidy_renewals ( /* sqlite-tidy */
  batch      INTEGER NOT NULL, -- 0 outside a batch
  table_name TEXT NOT NULL COLLATE NOCASE,
  key_digest INTEGER NOT NULL,
  at         INTEGER NOT NULL, -- microseconds of Unix time
  PRIMARY KEY (batch, table_name, key_digest)
) WITHOUT ROWID;

-- The rows that an undo brought back under new rowids, for the undos of earlier batches.
CREATE TABLE main.tidy_moves ( /* sqlite-tidy */
  table_name   TEXT NOT NULL COLLATE NOCASE,
  old_rowid    INTEGER NOT NULL,
  batch        INTEGER NOT NULL, -- the one that was undone
  new_rowid    INTEGER NOT NULL,
  latest_batch INTEGER NOT NULL, -- at the time of the undo
  PRIMARY KEY (table_name, old_rowid, batch)
) WITHOUT ROWID;

-- Where a search index holds each row's entry, if the row's key cannot be the entry's rowid. It only spares a scan.
CREATE TABLE main.tidy_search_keys ( /* sqlite-tidy */
  index_name TEXT NOT NULL,
  link       NOT NULL,
  entry      INTEGER NOT NULL,
  PRIMARY KEY (index_name, link)
) WITHOUT ROWID;

-- What the functions named by `embed` and `judge` have said of a table's texts.
CREATE TABLE main.tidy_answers ( /* sqlite-tidy */ /* cache */
  table_name TEXT NOT NULL COLLATE NOCASE,
  function   TEXT NOT NULL,
  older      INTEGER NOT NULL, -- the digests of two texts, or twice that of one
  newer      INTEGER NOT NULL,
  answer,                      -- a verdict, NULL for unsure, or a vector with one byte for each number
  PRIMARY KEY (table_name, function, older, newer)
) WITHOUT ROWID;

-- What a retired copy has added to its survivor's sums, which is not added again once it is restored.
CREATE TABLE main.tidy_sums ( /* sqlite-tidy */
  table_name      TEXT NOT NULL COLLATE NOCASE,
  key_digest      INTEGER NOT NULL,
  column_name     TEXT NOT NULL COLLATE NOCASE,
  batch           INTEGER NOT NULL,
  survivor_digest INTEGER, -- NULL once the copy is purged
  amount,
  PRIMARY KEY (table_name, key_digest, column_name, batch)
) WITHOUT ROWID;
