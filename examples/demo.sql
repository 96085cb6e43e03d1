-- Scans, cleans and undoes, on the database that data/flood.sql makes. `make demo` runs both.
.load ./dist/tidy0
.mode box

.print 'Recent events, before:'
SELECT id, event_type, summary FROM events ORDER BY created_at DESC LIMIT 5;

.print 'Scan. What is in this database?'
SELECT table_name, kind, rows, bytes, copies FROM tidy_scan;

.print 'What repeats in events?'
SELECT n, keep_id, text, first_at, last_at FROM dup_groups('events');

.print 'Preview a clean. The decision that points at a copy will point at the survivor:'
SELECT json_extract(tidy_clean(), '$.rows') AS would_purge, json_extract(tidy_clean(), '$.references[0].rows') AS would_repoint;

.print 'Clean:'
SELECT json_extract(tidy_clean('{"apply":true, "reason":"tool loop"}'), '$.rows') AS purged;

.print 'Recent events, after:'
SELECT id, event_type, summary FROM events ORDER BY created_at DESC LIMIT 5;

.print 'Undo. Every row is back:'
SELECT json_extract(tidy_undo(), '$.rows') AS returned;
SELECT count(*) AS events FROM events;
SELECT batch, operation, rows, reason, undone_at FROM tidy_history;
