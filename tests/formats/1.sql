PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, weight, data, is_deleted INT DEFAULT 0);
INSERT INTO notes VALUES(1,'Likes tea',0.5,X'00ff',0);
INSERT INTO notes VALUES(3,'test',NULL,NULL,1);
INSERT INTO notes VALUES(4,'Bob',NULL,'é',0);
CREATE TABLE links (note REFERENCES notes);
INSERT INTO links VALUES(1);
INSERT INTO links VALUES(4);
INSERT INTO links VALUES(99);
CREATE TABLE tags (note);
CREATE TABLE total (n);
INSERT INTO total VALUES(3);
CREATE TABLE latest (what PRIMARY KEY, note);
INSERT INTO latest VALUES('deleted',5);
PRAGMA writable_schema=ON;
INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','notes_fts','notes_fts',0,'CREATE VIRTUAL TABLE notes_fts USING fts5(text, content=notes, content_rowid=id)');
CREATE TABLE IF NOT EXISTS 'notes_fts_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO notes_fts_data VALUES(1,X'0304');
INSERT INTO notes_fts_data VALUES(10,X'000000000102020002010101020101');
INSERT INTO notes_fts_data VALUES(137438953473,X'0000002b0430626f6204020201056c696b657301020201020201037465610102030102030302737403020204080d0b');
INSERT INTO notes_fts_data VALUES(274877906945,X'0000001406306c696b65730201010374656102010409');
CREATE TABLE IF NOT EXISTS 'notes_fts_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO notes_fts_idx VALUES(1,X'',2);
INSERT INTO notes_fts_idx VALUES(2,X'',2);
CREATE TABLE IF NOT EXISTS 'notes_fts_docsize'(id INTEGER PRIMARY KEY, sz BLOB);
INSERT INTO notes_fts_docsize VALUES(1,X'02');
INSERT INTO notes_fts_docsize VALUES(3,X'01');
INSERT INTO notes_fts_docsize VALUES(4,X'01');
CREATE TABLE IF NOT EXISTS 'notes_fts_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO notes_fts_config VALUES('version',4);
CREATE TABLE tidy_meta ( /* sqlite-tidy */
  name  TEXT NOT NULL PRIMARY KEY,
  value NOT NULL
) WITHOUT ROWID;
INSERT INTO tidy_meta VALUES('core',1);
INSERT INTO tidy_meta VALUES('format',1);
INSERT INTO tidy_meta VALUES('triage',1);
CREATE TABLE tidy_tables ( /* sqlite-tidy */
  table_name TEXT NOT NULL COLLATE NOCASE PRIMARY KEY,
  profile    TEXT, -- JSON; NULL until tidy_setup
  installed  TEXT, -- JSON: the views and triggers asked for, and whether they are torn down
  witness    TEXT  -- JSON: the columns that the ledger's row_time and row_text come from, and the mark
) WITHOUT ROWID;
INSERT INTO tidy_tables VALUES('notes','{"text":["text"],"scope":[],"time":null,"exclude":null,"include_types":[],"protect":null,"soft_delete":{"column":"is_deleted","live":0,"retired":1},"references":[],"columns":["id","text","weight","data","is_deleted"]}','{"views":true,"triggers":true,"fts":[],"guard":true,"objects":["notes_active","notes_audit","tidy_notes_deleted","tidy_notes_guard_index","tidy_notes_guard"],"whole":[]}','{"time":null,"text":["text"],"mark":{"column":"is_deleted","live":0,"retired":1}}');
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
  forgotten_at TEXT
);
INSERT INTO tidy_batches VALUES(1,'2026-12-25T09:06:26Z','retire','notes',1,'[3]','a test',NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(2,'2026-12-25T09:06:26Z','dedupe','notes',1,'[2]',NULL,NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(3,'2026-12-25T09:06:26Z','retire','notes',1,'[4]',NULL,NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(4,'2026-12-25T09:06:26Z','restore','notes',1,'[4]',NULL,NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(5,'2026-12-25T09:06:26Z','purge','notes',1,'[2]',NULL,NULL,NULL,NULL);
INSERT INTO tidy_batches VALUES(6,'2026-12-25T09:06:26Z','merge','notes',1,'[5]',NULL,NULL,NULL,NULL);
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
  PRIMARY KEY (table_name, row_key)
) WITHOUT ROWID;
INSERT INTO tidy_ledger VALUES('notes',3,'noise','is_deleted',NULL,'test','a test','2026-12-25T09:06:26Z',1,1,0,NULL,NULL,NULL,NULL);
CREATE TABLE tidy_ledger_past ( /* sqlite-tidy */
  ended_by   INTEGER NOT NULL,
  table_name TEXT NOT NULL COLLATE NOCASE,
  row_key    NOT NULL,
  state, mark_column, row_time, row_text, reason, at, batch, written_by, mark_before, by_table, by_key,
  by_time, by_digest,
  PRIMARY KEY (ended_by, table_name, row_key)
) WITHOUT ROWID;
INSERT INTO tidy_ledger_past VALUES(4,'notes',4,'retired','is_deleted',NULL,'Bob',NULL,'2026-12-25T09:06:26Z',3,3,0,NULL,NULL,NULL,NULL);
INSERT INTO tidy_ledger_past VALUES(5,'notes',2,'duplicate','is_deleted',NULL,'Likes tea',NULL,'2026-12-25T09:06:26Z',2,2,0,NULL,1,NULL,NULL);
CREATE TABLE tidy_journal ( /* sqlite-tidy */
  batch      INTEGER NOT NULL,
  part       INTEGER NOT NULL,
  kind       TEXT NOT NULL,
  table_name TEXT NOT NULL,
  layout     TEXT NOT NULL, -- JSON
  data       BLOB NOT NULL,
  PRIMARY KEY (batch, part)
);
INSERT INTO tidy_journal VALUES(1,1,'update','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["is_deleted"],"rowid_is_key":false}',X'041d0000000103000000000000000304000000746573740000010000000000000000041d0000000103000000000000000304000000746573740000010100000000000000');
INSERT INTO tidy_journal VALUES(2,1,'update','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["is_deleted"],"rowid_is_key":false}',X'042a00000001020000000000000003090000004c696b65732074656101020000000000000000010000000000000000042a00000001020000000000000003090000004c696b65732074656101020000000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(3,1,'update','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["is_deleted"],"rowid_is_key":false}',X'041c0000000104000000000000000303000000426f620000010000000000000000041c0000000104000000000000000303000000426f620000010100000000000000');
INSERT INTO tidy_journal VALUES(4,1,'update','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["is_deleted"],"rowid_is_key":false}',X'041c0000000104000000000000000303000000426f620000010100000000000000041c0000000104000000000000000303000000426f620000010000000000000000');
INSERT INTO tidy_journal VALUES(5,1,'update','links','{"columns":["note","rowid"],"written":["note"],"rowid_is_key":false}',X'04120000000102000000000000000101000000000000000412000000010100000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(5,2,'delete','notes','{"columns":["id","text","weight","data","is_deleted"],"written":[],"rowid_is_key":false}',X'042a00000001020000000000000003090000004c696b65732074656101020000000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(5,3,'trigger_delete','tags','{"columns":["note","rowid"],"written":[],"rowid_is_key":false}',X'0412000000010200000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(5,4,'trigger_update','total','{"columns":["n","rowid"],"written":[],"rowid_is_key":false}',X'04120000000105000000000000000101000000000000000412000000010400000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(5,5,'trigger_delete','latest','{"columns":["what","note","rowid"],"written":[],"rowid_is_key":false}',X'0416000000030700000064656c6574656400010100000000000000');
INSERT INTO tidy_journal VALUES(5,6,'trigger_insert','latest','{"columns":["what","note","rowid"],"written":[],"rowid_is_key":false}',X'041e000000030700000064656c65746564010200000000000000010200000000000000');
INSERT INTO tidy_journal VALUES(6,1,'update','links','{"columns":["note","rowid"],"written":["note"],"rowid_is_key":false}',X'04120000000105000000000000000102000000000000000412000000010400000000000000010200000000000000');
INSERT INTO tidy_journal VALUES(6,2,'delete','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["data"],"rowid_is_key":false}',X'04250000000105000000000000000306000000526f62657274000302000000c3a9010000000000000000');
INSERT INTO tidy_journal VALUES(6,3,'update','notes','{"columns":["id","text","weight","data","is_deleted"],"written":["data"],"rowid_is_key":false}',X'041c0000000104000000000000000303000000426f62000001000000000000000004220000000104000000000000000303000000426f62000302000000c3a9010000000000000000');
INSERT INTO tidy_journal VALUES(6,4,'trigger_update','total','{"columns":["n","rowid"],"written":[],"rowid_is_key":false}',X'04120000000104000000000000000101000000000000000412000000010300000000000000010100000000000000');
INSERT INTO tidy_journal VALUES(6,5,'trigger_delete','latest','{"columns":["what","note","rowid"],"written":[],"rowid_is_key":false}',X'041e000000030700000064656c65746564010200000000000000010200000000000000');
INSERT INTO tidy_journal VALUES(6,6,'trigger_insert','latest','{"columns":["what","note","rowid"],"written":[],"rowid_is_key":false}',X'041e000000030700000064656c65746564010500000000000000010300000000000000');
INSERT INTO tidy_journal VALUES(6,7,'entries','notes_fts','{}',X'04090000000105000000000000000400000000');
CREATE TABLE triage_events ( /* sqlite-tidy */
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
INSERT INTO triage_events VALUES(1,'2026-01-01T00:00:00Z','a','BLOCKED','["blocked"]',1,'CRIT','[{"rule":"blocked","statement":"BLOCKED","alert":true}]','/var/log/agents/events.log');
CREATE TABLE triage_lanes ( /* sqlite-tidy */
  lane_id      TEXT NOT NULL PRIMARY KEY,
  event        TEXT NOT NULL,
  signature    TEXT NOT NULL, -- the SHA-256 of event
  changed_at   TEXT NOT NULL,
  last_seen    TEXT NOT NULL,
  last_seen_us INTEGER NOT NULL
);
INSERT INTO triage_lanes VALUES('a','BLOCKED','a1f4014f85aac4c098906327b4ec4b6e3fb1308984bbe3531130643dc22feb02','2026-01-01T00:00:00Z','2026-01-01T00:00:00Z',1767225600000000);
CREATE TABLE triage_alerts ( /* sqlite-tidy */
  lane_id       TEXT NOT NULL,
  rule          TEXT NOT NULL,
  signature     TEXT NOT NULL, -- the SHA-256 of the statement
  alerted_at_us INTEGER NOT NULL,
  PRIMARY KEY (lane_id, rule, signature)
) WITHOUT ROWID;
INSERT INTO triage_alerts VALUES('a','blocked','a1f4014f85aac4c098906327b4ec4b6e3fb1308984bbe3531130643dc22feb02',1767225600000000);
CREATE TABLE triage_sources ( /* sqlite-tidy */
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
INSERT INTO triage_sources VALUES('/var/log/agents/events.log','{"path":"/var/log/agents/events.log","file_id":"794626","modified_us":1798189586214317,"offset":31,"fingerprint":"c3a1ca62459082540e63292cbca649ad8480659120680818ce46958d6be6a2ec"}',NULL,1,1,1,0,1,1);
CREATE TABLE triage_outputs ( /* sqlite-tidy */
  kind    TEXT NOT NULL,
  path    TEXT NOT NULL,
  last_id INTEGER NOT NULL, -- the last event written
  size    INTEGER NOT NULL, -- the file's bytes after it
  PRIMARY KEY (kind, path)
) WITHOUT ROWID;
INSERT INTO triage_outputs VALUES('flags_file','/var/log/agents/flags.log',1,45);
CREATE TABLE triage_rules ( /* sqlite-tidy */
  name    TEXT NOT NULL PRIMARY KEY,
  pattern TEXT NOT NULL,
  enabled INTEGER NOT NULL DEFAULT 1
);
INSERT INTO triage_rules VALUES('needs_operator','(?i)(?<unless>\b(no longer|not|never|nothing|no) (needs?|requires?|awaiting|waiting|blocked)\b|\bno \w+ \w+ (needed|required)|\b(needs?|requires?) (an? )?(human-\w+|input (validation|sanit|file|param)))|\b(needs?|requires?|awaiting|waiting (on|for)|blocked on) (an? |the )?@?({operator}|(user )?(input|approval|confirmation)\b)|(\buser|(^|\W){operator}) (input|approval|review|decision|action) (is )?(needed|required)\b',1);
INSERT INTO triage_rules VALUES('merge_landed','(?i)(?<unless>(\b(not|never)|n[''’]t)( yet| been| be)* merged)|\bmerged:? ((PR|MR|pull request) ?([\w./-]*#|!)?|[#!])\d|(\b(PR|MR|pull request) ?[#!]?|#)\d+ ((was|is|got|has|been|now|just|successfully) )*merged\b|"state"\s*:\s*"merged"',1);
INSERT INTO triage_rules VALUES('crash','(?i)(?<unless>\b(non-?|no )fatal|^crash: (none|no|0)\b|(\b(not|never|nothing|none|no \w+|0)|n[''’]t) crashed)|\btraceback \(most recent call|\bpanic: |\bpanicked at\b|\bfatal( error\b|: )|\bsegmentation fault\b|\bsegfault\b|\bSIG(SEGV|ABRT)\b|\bcore dumped\b|^crash:|\bcrashed\b',1);
INSERT INTO triage_rules VALUES('ci_red','(?i)(?<unless>\b(no|0|fixed( the)?) (fail(ed|ing) )?(CI|(required )?checks?)\b|\bCI:? (is )?(passed|green)\b|\bCI\b[^,;]*\b0 fail)|\b(CI|required (status )?checks?)\b[^,;]{0,80}?\b(fail(ed|ing|s|ure)|red)\b|\bfail(ed|ing):? (CI|required (status )?checks?)\b|\bchecks (have |are )?fail(ed|ing)\b',1);
INSERT INTO triage_rules VALUES('blocked','(?<unless>(?i:(\b(no longer|not|never)|n[''’]t) blocked|\bblocked ?[=:] ?(0|none|no|false)\b))|\bBLOCKED\b|(?i:^blocked\b|\b(stat(us|e) ?[=:]|I am|I[''’]m|still) ?blocked\b)',1);
INSERT INTO triage_rules VALUES('rate_limit','(?i)(?<unless>(\b(rate.?limit|usage limit|quota)[^%]{0,40})?\d[\d.]* ?% (remaining|left)|\b(not|no longer) rate.?limited)|(^|[^\d.])(8[5-9]|9\d|[1-9]\d\d)(\.\d+)? ?%[^%,;]{0,40}\b(rate.?limit|usage limit|quota)|\b(rate.?limit|usage limit|quota)[^%]{0,40}[^\d.%](8[5-9]|9\d|[1-9]\d\d)(\.\d+)? ?%|\b(rate.?limit|usage limit|quota) (exceeded|reached|exhausted)\b|\brate.?limited\b|\bhit (the|a|my) (rate|usage).?limit',1);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('triage_events',1);
CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM tags WHERE note = old.id; UPDATE total SET n = n - 1; REPLACE INTO latest VALUES ('deleted', old.id); END;
CREATE VIEW "notes_active" AS /* sqlite-tidy */
SELECT * FROM "notes"
WHERE ("notes"."is_deleted" IS NULL OR "notes"."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f'))
  AND NOT EXISTS (SELECT 1 FROM tidy_ledger AS tidy_entry
  WHERE tidy_entry.table_name = 'notes' AND tidy_entry.row_key = +"notes"."id"
    AND tidy_entry.row_time IS NULL AND tidy_entry.row_text IS +"notes"."text"
    AND NOT (tidy_entry.mark_column IS 'is_deleted' AND ("notes"."is_deleted" IS NULL OR "notes"."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f'))) AND tidy_entry.state <> 'suppressed');
CREATE VIEW "notes_audit" AS /* sqlite-tidy */
SELECT "notes".*,
  CASE WHEN ("notes"."is_deleted" IS NULL OR "notes"."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f')) THEN tidy_entry.state ELSE ifnull(nullif(tidy_entry.state, 'suppressed'), 'retired') END AS tidy_state,
  tidy_entry.reason AS tidy_reason,
  ifnull(tidy_entry.by_table || ':' || tidy_entry.by_key, tidy_entry.by_key) AS tidy_by,
  tidy_entry.at AS tidy_at,
  tidy_entry.batch AS tidy_batch
FROM "notes" LEFT JOIN tidy_ledger AS tidy_entry
  ON tidy_entry.table_name = 'notes' AND tidy_entry.row_key = +"notes"."id"
    AND tidy_entry.row_time IS NULL AND tidy_entry.row_text IS +"notes"."text"
    AND NOT (tidy_entry.mark_column IS 'is_deleted' AND ("notes"."is_deleted" IS NULL OR "notes"."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f')));
CREATE TRIGGER "tidy_notes_deleted" AFTER DELETE ON "notes" /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
BEGIN
  DELETE FROM tidy_ledger WHERE table_name = 'notes' AND row_key = +old."id";
END;
CREATE INDEX "tidy_notes_guard_index" ON "notes" /* sqlite-tidy */ ("text" COLLATE BINARY);
CREATE TRIGGER "tidy_notes_guard" AFTER INSERT ON "notes" /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
  AND (trim(new."text", char(32, 9, 10, 13)) <> '')
  AND EXISTS (SELECT 1 FROM "notes" WHERE ("id") = (new."id") AND new."id" IS NOT NULL AND NOT 0 AND NOT 0)
  AND EXISTS (SELECT 1 FROM "notes" AS tidy_earlier WHERE (tidy_earlier."id") = (
    SELECT "id" FROM "notes"
    WHERE "text" IS new."text" COLLATE BINARY AND ("id") <> (new."id")
    ORDER BY "id" DESC LIMIT 1)
  AND NOT EXISTS (SELECT 1 FROM tidy_ledger AS tidy_entry
    WHERE tidy_entry.state = 'duplicate' AND tidy_entry.by_table IS NULL AND tidy_entry.table_name = 'notes' AND tidy_entry.row_key = +tidy_earlier."id"
    AND tidy_entry.row_time IS NULL AND tidy_entry.row_text IS +tidy_earlier."text"
    AND NOT (tidy_entry.mark_column IS 'is_deleted' AND (tidy_earlier."is_deleted" IS NULL OR tidy_earlier."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f')))
    AND NOT EXISTS (SELECT 1 FROM "notes" AS tidy_kept WHERE tidy_kept."id" = tidy_entry.by_key AND (tidy_entry.by_digest IS NOT NULL OR +tidy_kept."text" IS tidy_entry.row_text) AND (tidy_kept."id") <> (new."id")
      AND NOT EXISTS (SELECT 1 FROM tidy_ledger
        WHERE table_name = 'notes' AND row_key = +tidy_kept."id" AND state = 'duplicate'))))
BEGIN
  DELETE FROM tidy_ledger WHERE table_name = 'notes' AND row_key = +new."id";
  INSERT INTO tidy_ledger (table_name, row_key, state, row_time, row_text, reason, at, by_key, by_time, by_digest)
  SELECT 'notes', +new."id", 'duplicate', NULL, +new."text", 'guard: exact repeat',
    strftime('%Y-%m-%dT%H:%M:%SZ', 'now'),
    CASE WHEN tidy_entry.by_key IS NULL THEN +tidy_earlier."id" ELSE tidy_entry.by_key END,
    CASE WHEN tidy_entry.by_key IS NULL THEN NULL ELSE tidy_entry.by_time END,
    tidy_entry.by_digest
  FROM "notes" AS tidy_earlier LEFT JOIN tidy_ledger AS tidy_entry
    ON tidy_entry.state = 'duplicate' AND tidy_entry.by_table IS NULL AND tidy_entry.table_name = 'notes' AND tidy_entry.row_key = +tidy_earlier."id"
    AND tidy_entry.row_time IS NULL AND tidy_entry.row_text IS +tidy_earlier."text"
    AND NOT (tidy_entry.mark_column IS 'is_deleted' AND (tidy_earlier."is_deleted" IS NULL OR tidy_earlier."is_deleted" COLLATE NOCASE IN (0, '0', '', 'false', 'f')))
  WHERE (tidy_earlier."id") = (
    SELECT "id" FROM "notes"
    WHERE "text" IS new."text" COLLATE BINARY AND ("id") <> (new."id")
    ORDER BY "id" DESC LIMIT 1);
END;
CREATE INDEX triage_lanes_by_age ON triage_lanes (last_seen_us);
CREATE INDEX triage_alerts_by_age ON triage_alerts (alerted_at_us);
CREATE VIEW triage_jsonl AS /* sqlite-tidy */
SELECT id, json_object(
  'timestamp', timestamp, 'lane_id', lane_id, 'event', event,
  'critical_flags', json(critical_flags), 'alert', json(CASE WHEN alert THEN 'true' ELSE 'false' END)
) AS line
FROM triage_events;
CREATE VIEW triage_stats AS /* sqlite-tidy */
SELECT ifnull(sum(lines), 0) AS lines, ifnull(sum(emitted), 0) AS emitted, ifnull(sum(alerts), 0) AS alerts,
  ifnull(sum(malformed), 0) AS malformed, ifnull(sum(rule_matches), 0) AS rule_matches,
  ifnull(sum(rule_alerts), 0) AS rule_alerts, (SELECT count(*) FROM triage_lanes) AS lanes
FROM triage_sources;
PRAGMA writable_schema=OFF;
COMMIT;
