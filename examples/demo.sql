-- Cleans the database that data/flood.sql makes. `make demo` runs both.
.load ./dist/tidy0
.mode box

.print 'Recent events, before:'
SELECT id, event_type, summary FROM events ORDER BY created_at DESC LIMIT 5;

.print 'What repeats:'
SELECT n, keep_id, text, first_at, last_at FROM dup_groups;

.print 'Set up, retire the copies, and retire a stray test:'
SELECT json_extract(tidy_setup('events'), '$.views') AS views;
SELECT json_extract(tidy_dedupe('events', '{"apply":true,"reason":"tool loop"}'), '$.rows') AS retired;
SELECT json_extract(event_retire(77, 'only a test'), '$.rows') AS retired;

.print 'Recent events, after:'
SELECT id, event_type, summary FROM orient_events LIMIT 5;

.print 'Nothing was deleted, and tidy_undo(batch) reverses either batch:'
SELECT batch, operation, rows, reason FROM tidy_history;
