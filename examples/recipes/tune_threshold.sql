-- Chooses a similarity threshold from previews, applies it, and restores one row.
-- sqlite3 < examples/recipes/tune_threshold.sql
.read examples/data/fragments.sql
.load ./dist/tidy0
.mode box

.print 'What each threshold would do:'
SELECT column1 AS threshold, sum(action = 'retire') AS retired, sum(action = 'hold') AS held
FROM (VALUES (0.9), (0.8), (0.7)), dup_rows('memory_fragments', json_object('mode', 'similar', 'threshold', column1))
GROUP BY threshold;

.print 'The rows at 0.7:'
SELECT id, action, round(score, 2) AS score, why, text
FROM dup_rows('memory_fragments', '{"mode":"similar", "threshold":0.7}');

SELECT json_extract(tidy_dedupe('memory_fragments', '{"mode":"similar", "threshold":0.7, "apply":true}'), '$.ids') AS retired;
SELECT json_extract(tidy_restore('memory_fragments', 8), '$.ids') AS restored;
SELECT group_concat(id) AS merged FROM memory_fragments WHERE status = 'merged';
