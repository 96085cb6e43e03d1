PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE notes(id integer primary key, session_id text, text text, uses integer, created_at text);
INSERT INTO notes VALUES(1,'s1','Takes the early train',1,'2020-01-01');
INSERT INTO notes VALUES(3,'s2','Keeps bees on the roof',90,'2026-12-02');
INSERT INTO notes VALUES(4,'s2','Keeps bees on the roof',20,'2026-12-03');
INSERT INTO notes VALUES(5,'s2','Keeps bees on the shed roof',1,'2026-12-04');
INSERT INTO notes VALUES(6,'s3','Written later on',1,'2026-12-06');
INSERT INTO notes VALUES(7,'s2','HEARTBEAT_OK',1,'2026-12-05');
CREATE TABLE links(note references notes);
INSERT INTO links VALUES(1);
CREATE TABLE cards(id text primary key, text text);
INSERT INTO cards VALUES('first','A card about bees');
CREATE TABLE tidy_meta ( /* sqlite-tidy */
  name  TEXT NOT NULL PRIMARY KEY,
  value NOT NULL
) WITHOUT ROWID;
INSERT INTO tidy_meta VALUES('core',1);
INSERT INTO tidy_meta VALUES('format',3);
CREATE TABLE tidy_tables ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE PRIMARY KEY,
  profile    TEXT, -- JSON; NULL until tidy_setup
  installed  TEXT, -- JSON: the views and triggers asked for, and whether they are torn down
  witness    TEXT  -- JSON: the columns that the ledger's row_time and row_text come from, and the mark
) WITHOUT ROWID;
INSERT INTO tidy_tables VALUES('cards','{"text":["text"],"scope":[],"time":null,"exclude":null,"include_types":[],"protect":null,"soft_delete":null,"references":[],"kind":"records","roles":{},"time_format":null,"prefer":null,"combine":null,"vectors":null,"columns":["id","text"],"chosen":{"text":false,"scope":false,"time":false,"kind":false,"roles":true}}','{"views":false,"triggers":true,"fts":["cards_fts"],"guard":null,"objects":["tidy_cards_deleted","tidy_cards_fts_insert","tidy_cards_fts_before_insert","tidy_cards_fts_update","tidy_cards_fts_before_update","tidy_cards_fts_delete"],"whole":["cards_fts"],"torn_down":null,"sequence":null,"columns":[{"name":"id","affinity":"Text"},{"name":"text","affinity":"Text"}],"suspended_indexes":null}','{"time":null,"text":["text"],"mark":null}');
INSERT INTO tidy_tables VALUES('notes','{"text":["text"],"scope":[],"time":"created_at","exclude":null,"include_types":[],"protect":null,"soft_delete":null,"references":[],"kind":"facts","roles":{"session_id":"bookkeeping"},"time_format":null,"prefer":null,"combine":null,"vectors":null,"columns":["id","session_id","text","uses","created_at"],"chosen":{"text":false,"scope":false,"time":false,"kind":false,"roles":true}}',NULL,'{"time":"created_at","text":["text"],"mark":null}');
CREATE TABLE tidy_batches ( /* sqlite-tidy */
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
INSERT INTO tidy_batches VALUES(1,'2026-12-29T23:27:25Z','dedupe','notes',1,'[4]',NULL,NULL,NULL,NULL,'retired',NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(2,'2026-12-29T23:27:25Z','restore','notes',1,'[4]',NULL,NULL,NULL,NULL,'restored',NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(3,'2026-12-29T23:27:26Z','clean','notes',2,'[2,6]',NULL,NULL,'2026-12-29T23:27:26Z',NULL,'purged',NULL,'["copies","junk"]',NULL);
INSERT INTO tidy_batches VALUES(4,'2026-12-29T23:27:26Z','clean','notes',1,'[2]',NULL,NULL,NULL,NULL,'purged',NULL,'["copies"]',NULL);
CREATE TABLE tidy_ledger ( /* sqlite-tidy */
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
CREATE TABLE tidy_ledger_past ( /* sqlite-tidy */
  ended_by   INTEGER NOT NULL,
  table_name TEXT NOT NULL COLLATE NOCASE,
  row_key    NOT NULL,
  state, mark_column, row_time, row_text, reason, at, batch, written_by, mark_before, by_table, by_key,
  by_time, by_digest, text_id,
  PRIMARY KEY (ended_by, table_name, row_key)
) WITHOUT ROWID;
INSERT INTO tidy_ledger_past VALUES(2,'notes',4,'duplicate',NULL,'2026-12-03','Keeps bees on the roof',NULL,'2026-12-29T23:27:25Z',1,1,NULL,NULL,3,'2026-12-02',NULL,NULL);
CREATE TABLE tidy_journal ( /* sqlite-tidy */
  batch      INTEGER NOT NULL,
  part       INTEGER NOT NULL,
  kind       TEXT NOT NULL,
  table_name TEXT NOT NULL,
  layout     TEXT NOT NULL, -- JSON
  data       BLOB NOT NULL,
  PRIMARY KEY (batch, part)
);
INSERT INTO tidy_journal VALUES(1,1,'update','notes','{"columns":["id","session_id","text","uses","created_at"],"key":["id"],"written":["uses"]}',X'04430000000103000000000000000302000000733203160000004b656570732062656573206f6e2074686520726f6f66014600000000000000030a000000323032362d31322d303204430000000103000000000000000302000000733203160000004b656570732062656573206f6e2074686520726f6f66015a00000000000000030a000000323032362d31322d3032');
INSERT INTO tidy_journal VALUES(1,2,'chosen','notes','{"action":"retired","rule":null,"key_width":1}',X'0412000000010400000000000000010300000000000000');
INSERT INTO tidy_journal VALUES(2,1,'chosen','notes','{"action":"restored","rule":null,"key_width":1}',X'0409000000010400000000000000');
INSERT INTO tidy_journal VALUES(4,1,'update','links','{"columns":["note","rowid"],"key":["rowid"],"written":["note"]}',X'04120000000102000000000000000101000000000000000412000000010100000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(4,2,'delete','notes','{"columns":["id","session_id","text","uses","created_at"],"key":["id"],"written":[]}',X'044200000001020000000000000003020000007332031500000054616b657320746865206561726c7920747261696e010100000000000000030a000000323032362d31322d3031');
INSERT INTO tidy_journal VALUES(4,3,'chosen','notes','{"action":"purged","rule":"copies","key_width":1}',X'0412000000010200000000000000010100000000000000');
CREATE TABLE tidy_texts ( /* sqlite-tidy */
  id   INTEGER PRIMARY KEY,
  text NOT NULL
);
CREATE TABLE tidy_displaced ( /* sqlite-tidy */
  index_name TEXT,
  link
);
CREATE TABLE tidy_spared ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  batch      INTEGER NOT NULL,
  digests    BLOB NOT NULL -- of their keys: eight bytes each, little-endian
);
INSERT INTO tidy_spared VALUES('notes',2,X'56b5a00a3995e345');
INSERT INTO tidy_spared VALUES('notes',3,X'9356f3651060be76f7deadb8c9e920bf');
CREATE TABLE tidy_backups ( /* sqlite-tidy */
  id    INTEGER PRIMARY KEY,
  path  TEXT NOT NULL,
  proof TEXT NOT NULL -- its size and the time of its last change
);
CREATE TABLE tidy_decisions ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  a_key      NOT NULL,
  b_key      NOT NULL,
  columns    TEXT NOT NULL, -- JSON: those that the digests are of
  a_digest   INTEGER NOT NULL,
  b_digest   INTEGER NOT NULL,
  batch      INTEGER NOT NULL
);
CREATE TABLE tidy_stored_policies ( /* sqlite-tidy */
  name      TEXT NOT NULL PRIMARY KEY,
  spec      TEXT NOT NULL, -- JSON, as tidy_policy was given it
  last_run  TEXT,
  last_rows INTEGER,
  last_why  TEXT
) WITHOUT ROWID;
INSERT INTO tidy_stored_policies VALUES('clean','{"do":"clean","max_fraction":1,"options":{"take":["copies","copies-072e9b"],"leave":[]}}',NULL,NULL,NULL);
CREATE TABLE tidy_match_parts ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE,
  part       INTEGER NOT NULL,
  data       BLOB NOT NULL,
  UNIQUE (table_name, part)
);
CREATE TABLE tidy_match_pending ( /* sqlite-tidy */
  table_name TEXT COLLATE NOCASE,
  row_key
);
CREATE TABLE tidy_renewals ( /* sqlite-tidy */
  batch      INTEGER NOT NULL, -- 0 outside a batch
  table_name TEXT NOT NULL COLLATE NOCASE,
  key_digest INTEGER NOT NULL,
  at         INTEGER NOT NULL, -- microseconds of Unix time
  PRIMARY KEY (batch, table_name, key_digest)
) WITHOUT ROWID;
INSERT INTO tidy_renewals VALUES(1,'notes',-1869614340251667132,1796256000000000);
INSERT INTO tidy_renewals VALUES(4,'notes',5114097249304744673,1796083200000000);
CREATE TABLE tidy_moves ( /* sqlite-tidy */
  table_name   TEXT NOT NULL COLLATE NOCASE,
  old_rowid    INTEGER NOT NULL,
  batch        INTEGER NOT NULL, -- the one that was undone
  new_rowid    INTEGER NOT NULL,
  latest_batch INTEGER NOT NULL, -- at the time of the undo
  PRIMARY KEY (table_name, old_rowid, batch)
) WITHOUT ROWID;
INSERT INTO tidy_moves VALUES('notes',6,3,7,3);
CREATE TABLE tidy_search_keys ( /* sqlite-tidy */
  index_name TEXT NOT NULL,
  link       NOT NULL,
  entry      INTEGER NOT NULL,
  PRIMARY KEY (index_name, link)
) WITHOUT ROWID;
INSERT INTO tidy_search_keys VALUES('cards_fts','first',1);
CREATE TABLE tidy_answers ( /* sqlite-tidy */ /* cache */
  table_name TEXT NOT NULL COLLATE NOCASE,
  function   TEXT NOT NULL,
  older      INTEGER NOT NULL, -- the digests of two texts, or twice that of one
  newer      INTEGER NOT NULL,
  answer,                      -- a verdict, NULL for unsure, or a vector with one byte for each number
  PRIMARY KEY (table_name, function, older, newer)
) WITHOUT ROWID;
INSERT INTO tidy_answers VALUES('notes','by_length',3080923399827156206,2552955815368336242,'distinct');
INSERT INTO tidy_answers VALUES('notes','by_length',3080923399827156206,8013312963962691645,'distinct');
INSERT INTO tidy_answers VALUES('notes','by_length',8013312963962691645,-601435612914529276,'distinct');
INSERT INTO tidy_answers VALUES('notes','by_length',8013312963962691645,2552955815368336242,'distinct');
CREATE TABLE tidy_sums ( /* sqlite-tidy */
  table_name      TEXT NOT NULL COLLATE NOCASE,
  key_digest      INTEGER NOT NULL,
  column_name     TEXT NOT NULL COLLATE NOCASE,
  batch           INTEGER NOT NULL,
  survivor_digest INTEGER, -- NULL once the copy is purged
  amount,
  PRIMARY KEY (table_name, key_digest, column_name, batch)
) WITHOUT ROWID;
INSERT INTO tidy_sums VALUES('notes',5036032880554325334,'uses',1,-1869614340251667132,20);
PRAGMA writable_schema=ON;
INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','cards_fts','cards_fts',0,'CREATE VIRTUAL TABLE "cards_fts" USING fts5("text", "id" UNINDEXED)');
CREATE TABLE IF NOT EXISTS 'cards_fts_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO cards_fts_data VALUES(1,X'010400');
INSERT INTO cards_fts_data VALUES(10,X'000000000101010001010101');
INSERT INTO cards_fts_data VALUES(137438953473,X'000000250230610102020204626f757401020401046265657301020501046361726401020304060909');
CREATE TABLE IF NOT EXISTS 'cards_fts_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO cards_fts_idx VALUES(1,X'',2);
CREATE TABLE IF NOT EXISTS 'cards_fts_content'(id INTEGER PRIMARY KEY, c0, c1);
INSERT INTO cards_fts_content VALUES(1,'A card about bees','first');
CREATE TABLE IF NOT EXISTS 'cards_fts_docsize'(id INTEGER PRIMARY KEY, sz BLOB);
INSERT INTO cards_fts_docsize VALUES(1,X'0400');
CREATE TABLE IF NOT EXISTS 'cards_fts_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO cards_fts_config VALUES('version',4);
CREATE INDEX tidy_ledger_by_successor ON tidy_ledger (table_name, by_key) WHERE by_key IS NOT NULL;
CREATE INDEX tidy_ledger_by_writer ON tidy_ledger (written_by);
CREATE INDEX tidy_ledger_past_by_writer ON tidy_ledger_past (written_by);
CREATE TRIGGER "tidy_cards_deleted" AFTER DELETE ON "cards" /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
BEGIN
  DELETE FROM tidy_ledger WHERE table_name = 'cards' AND row_key = +old."id";
END;
CREATE TRIGGER "tidy_cards_fts_insert" AFTER INSERT ON "cards" /* sqlite-tidy */
BEGIN
  DELETE FROM "cards_fts" WHERE rowid IN (SELECT ifnull((SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = tidy_displaced.link AND rowid = (SELECT entry FROM tidy_search_keys WHERE index_name = 'cards_fts' AND tidy_search_keys.link = +tidy_displaced.link)),
    (SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = tidy_displaced.link)) FROM tidy_displaced WHERE index_name = 'cards_fts'
    AND NOT EXISTS (SELECT 1 FROM "cards" AS tidy_row WHERE tidy_row."id" = tidy_displaced.link AND tidy_row."id" IS NOT new."id"));
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (SELECT tidy_displaced.link FROM tidy_displaced WHERE index_name = 'cards_fts'
    AND NOT EXISTS (SELECT 1 FROM "cards" AS tidy_row WHERE tidy_row."id" = tidy_displaced.link AND tidy_row."id" IS NOT new."id")) AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
  DELETE FROM tidy_displaced WHERE index_name = 'cards_fts';
  INSERT INTO "cards_fts" ("text", "id") VALUES (new."text", new."id");
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (+new."id") AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
  INSERT INTO tidy_search_keys SELECT 'cards_fts', new."id", last_insert_rowid() WHERE new."id" NOT NULL AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
END;
CREATE TRIGGER "tidy_cards_fts_before_insert" BEFORE INSERT ON "cards" /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
BEGIN
  DELETE FROM tidy_displaced WHERE index_name = 'cards_fts';
  INSERT INTO tidy_displaced SELECT 'cards_fts', "id" FROM "cards" WHERE "id" = new."id" COLLATE "BINARY";
END;
CREATE TRIGGER "tidy_cards_fts_update" AFTER UPDATE OF "text", "id", rowid, _rowid_, oid ON "cards" /* sqlite-tidy */
BEGIN
  DELETE FROM "cards_fts" WHERE rowid IN (SELECT ifnull((SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = tidy_displaced.link AND rowid = (SELECT entry FROM tidy_search_keys WHERE index_name = 'cards_fts' AND tidy_search_keys.link = +tidy_displaced.link)),
    (SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = tidy_displaced.link)) FROM tidy_displaced WHERE index_name = 'cards_fts'
    AND NOT EXISTS (SELECT 1 FROM "cards" AS tidy_row WHERE tidy_row."id" = tidy_displaced.link AND tidy_row."id" IS NOT new."id"));
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (SELECT tidy_displaced.link FROM tidy_displaced WHERE index_name = 'cards_fts'
    AND NOT EXISTS (SELECT 1 FROM "cards" AS tidy_row WHERE tidy_row."id" = tidy_displaced.link AND tidy_row."id" IS NOT new."id")) AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
  DELETE FROM tidy_displaced WHERE index_name = 'cards_fts' AND (new."id" IS NOT old."id" COLLATE BINARY);
  DELETE FROM "cards_fts" WHERE rowid = ifnull((SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = old."id" AND rowid = (SELECT entry FROM tidy_search_keys WHERE index_name = 'cards_fts' AND tidy_search_keys.link = +old."id")),
    (SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = old."id"));
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (+old."id") AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
  INSERT INTO "cards_fts" ("text", "id") VALUES (new."text", new."id");
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (+new."id") AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
  INSERT INTO tidy_search_keys SELECT 'cards_fts', new."id", last_insert_rowid() WHERE new."id" NOT NULL AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
END;
CREATE TRIGGER "tidy_cards_fts_before_update" BEFORE UPDATE OF "text", "id", rowid, _rowid_, oid ON "cards" /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch') AND (new."id" IS NOT old."id" COLLATE BINARY)
BEGIN
  DELETE FROM tidy_displaced WHERE index_name = 'cards_fts';
  INSERT INTO tidy_displaced SELECT 'cards_fts', "id" FROM "cards" WHERE "id" = new."id" COLLATE "BINARY" AND "id" IS NOT old."id";
END;
CREATE TRIGGER "tidy_cards_fts_delete" AFTER DELETE ON "cards" /* sqlite-tidy */
BEGIN
  DELETE FROM "cards_fts" WHERE rowid = ifnull((SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = old."id" AND rowid = (SELECT entry FROM tidy_search_keys WHERE index_name = 'cards_fts' AND tidy_search_keys.link = +old."id")),
    (SELECT rowid FROM "cards_fts" WHERE "cards_fts"."id" = old."id"));
  DELETE FROM tidy_search_keys WHERE index_name = 'cards_fts' AND link IN (+old."id") AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch');
END;
PRAGMA writable_schema=OFF;
COMMIT;
