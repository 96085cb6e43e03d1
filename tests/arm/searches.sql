-- Runs each kernel on enough rows to take its fast path. Every processor must print the same.
-- Scores are shown by their bits, since SQLite's own last digit varies with the processor.
.load ./dist/tidy0
CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT, embedding TEXT);
WITH RECURSIVE
  up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 2999),
  topics (n, topic) AS (SELECT n, n % 1100 + 1 FROM up),
  dimensions (d) AS (SELECT n + 1 FROM up WHERE n < 64)
INSERT INTO notes SELECT n,
  printf('Café %x wrote %x and %o', topic * 7919, topic * topic * 104729, topic * topic * topic) || iif(n % 7, '', ' again'),
  (SELECT json_group_array(((topic * topic * d * 31 + topic * d * d * 17) % 1009 - 504 + n * d % 41) / (1.0 + d / 4)) FROM dimensions)
FROM topics;

SELECT a, b, CAST(score * (1 << 53) AS INTEGER) FROM dup_pairs('notes', '{"threshold":0.5}') ORDER BY a, b;
SELECT a, b, CAST(score * (1 << 53) AS INTEGER) FROM dup_pairs('notes', '{"metric":"cosine", "threshold":0.95}') ORDER BY a, b;
SELECT keep_id, dup_ids FROM dup_groups('notes', '{"mode":"similar"}');
SELECT json_extract(tidy_purge('notes', '{"where":"id % 3 = 0"}', '{"apply":true}'), '$.rows');
