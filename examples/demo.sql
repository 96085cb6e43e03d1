-- Lists the findings, takes them and undoes that, on the database that data/sample.sql makes. `make demo` runs both.
.load ./dist/tidy0
.mode box

.print 'Recent events, before:'
SELECT id, event_type, summary FROM events ORDER BY created_at DESC LIMIT 5;

.print 'Findings. What could go, and what would that assume?'
SELECT certainty, rule, rows, coalesce('if ' || json_extract(assumes, '$[0].sentence'), json_extract(examples, '$[0]')) AS about
FROM tidy_findings;

.print 'Preview the safe findings, and those with the likely ones:'
SELECT json_extract(tidy_clean(), '$.rows') AS safe, json_extract(tidy_clean('{"take":"likely"}'), '$.rows') AS with_likely;

.print 'Take them, as one batch:'
SELECT json_extract(tidy_clean('{"take":"likely", "apply":true}'), '$.rows') AS purged;

.print 'Recent events, after:'
SELECT id, event_type, summary FROM events ORDER BY created_at DESC LIMIT 5;

.print 'Memories, after. Each user keeps their own:'
SELECT id, user_id, content FROM memories;

.print 'Undo. Every row is back:'
SELECT json_extract(tidy_undo(), '$.rows') AS returned;
SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM memories) AS memories;
