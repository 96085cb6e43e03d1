-- The flood, and an agent's memories beside it: copies, junk, and a note that has expired. Read it from the checkout's root.
.read examples/data/flood.sql

CREATE TABLE memories (
  id         INTEGER PRIMARY KEY,
  user_id    TEXT NOT NULL,
  session_id TEXT NOT NULL,
  content    TEXT NOT NULL,
  created_at TEXT NOT NULL,
  expires_at TEXT
);

INSERT INTO memories (user_id, session_id, content, created_at, expires_at) VALUES
  ('ada', 's1', 'Wants invoices as PDF files',     '2024-05-01T09:00:00', NULL),
  ('ada', 's2', 'Wants invoices as PDF files',     '2024-05-02T09:00:00', NULL),
  ('ada', 's3', 'Wants invoices as PDF files',     '2024-05-03T09:00:00', NULL),
  ('bob', 's4', 'Wants invoices as PDF files',     '2024-05-03T10:00:00', NULL),
  ('ada', 's3', 'Is out of office until Monday',   '2024-05-03T11:00:00', '2024-05-06T00:00:00'),
  ('bob', 's4', 'Signs off every billing release', '2024-05-03T12:00:00', NULL);

WITH RECURSIVE ping (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ping WHERE n < 12)
INSERT INTO memories (user_id, session_id, content, created_at)
SELECT 'ada', 's5', 'Poll ' || n || ': worker idle, no new tasks', strftime('%Y-%m-%dT%H:%M:%S', '2024-05-04', (n * 5) || ' minutes')
FROM ping;
