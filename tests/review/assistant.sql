-- A made-up assistant's store: six weeks of events with three floods, memories that overlap, and a chat.
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, agent_id TEXT NOT NULL, event_type TEXT NOT NULL,
  summary TEXT NOT NULL, source TEXT, created_at TEXT NOT NULL);
CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, agent_id TEXT NOT NULL, content TEXT NOT NULL,
  event_id INTEGER REFERENCES events (id), created_at TEXT NOT NULL, deleted_at TEXT);
CREATE INDEX memories_by_event ON memories (event_id);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT NOT NULL, role TEXT, content TEXT, created_at INTEGER);

CREATE TEMP VIEW numbers AS
WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 1400) SELECT n FROM up;

INSERT INTO events (agent_id, event_type, summary, created_at)
SELECT 'ada', 'result', 'Closed ticket ' || (4000 + n),
  strftime('%Y-%m-%dT%H:%M:%S', '2026-02-02', (n * 2500 + n * n * 7919 % 190000) || ' seconds')
FROM numbers;

WITH floods (agent, type, summary, rows, start, gap) AS (VALUES
  ('ada', 'warning', 'Disk almost full on build-02', 240, '2026-03-04T06:00:00', 300),
  ('ada', 'error', 'Calendar sync failed: the token has expired', 90, '2026-02-17T02:00:00', 180),
  ('bo', 'observation', 'No new mail', 60, '2026-02-24T00:00:00', 3600))
INSERT INTO events (agent_id, event_type, summary, created_at)
SELECT agent, type, summary, strftime('%Y-%m-%dT%H:%M:%S', start, (n * gap) || ' seconds')
FROM floods JOIN numbers ON n <= rows ORDER BY rows DESC, n;

INSERT INTO events (agent_id, event_type, summary, source, created_at) VALUES
  ('bo', 'observation', 'no new mail.', NULL, '2026-03-05T09:00:00'),
  ('ada', 'decision', 'Paused the nightly export', 'chat', '2026-03-05T10:00:00'),
  ('ada', 'decision', 'Paused the nightly export', 'email', '2026-03-05T11:00:00');

INSERT INTO memories (agent_id, content, event_id, created_at) VALUES
  ('ada', 'The staging database listens on port 5432 and is rebuilt from a snapshot every Monday morning', NULL, '2026-02-03T09:12:00'),
  ('ada', 'The staging database listens on port 6432 and is rebuilt from a snapshot every Tuesday morning', NULL, '2026-03-06T14:40:00'),
  ('ada', 'Invoices are exported to the finance team each Friday', NULL, '2026-02-05T10:00:00'),
  ('ada', 'Invoices are always exported to the finance team each Friday', NULL, '2026-02-20T10:00:00'),
  ('bo', '会議は毎週月曜日の朝に本社の大会議室で行われます', NULL, '2026-02-06T08:00:00'),
  ('bo', '会議は毎週火曜日の朝に本社の大会議室で行われます', NULL, '2026-02-27T08:00:00'),
  ('ada', 'Order a larger disk for build-02', 1500, '2026-03-04T16:00:00');

INSERT INTO messages (session_id, role, content, created_at)
SELECT 's' || (n / 20), iif(n % 2, 'user', 'assistant'), iif(n % 7, 'Message number ' || n, 'Thanks'), 1770000000 + n * 6000
FROM numbers WHERE n <= 600;

DROP VIEW numbers;
