-- An agent's events. 74 to 76 matter, 77 is a stray test, and 78 to 108 are one warning logged 31 times.
CREATE TABLE events (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  agent_id   TEXT NOT NULL,
  event_type TEXT NOT NULL,
  summary    TEXT NOT NULL,
  created_at TEXT NOT NULL,
  caused_by  INTEGER REFERENCES events (id)
);
CREATE INDEX events_by_time ON events (created_at);
CREATE TABLE decisions (id INTEGER PRIMARY KEY, title TEXT, event_id INTEGER REFERENCES events (id));

INSERT INTO events (id, agent_id, event_type, summary, created_at) VALUES
  (72, 'ada', 'session_start', 'Session started',                '2026-03-01T08:00:00'),
  (73, 'ada', 'session_start', 'Session started',                '2026-03-02T08:00:00'),
  (74, 'ada', 'decision',      'Chose Postgres for billing',     '2026-03-02T08:10:00'),
  (75, 'ada', 'result',        'Migration applied to staging',   '2026-03-02T08:20:00'),
  (76, 'ada', 'error',         'Invoice export fails on Fridays', '2026-03-02T08:30:00'),
  (77, 'ada', 'observation',   'test',                           '2026-03-02T08:40:00');

WITH RECURSIVE loop (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM loop WHERE n < 30)
INSERT INTO events (agent_id, event_type, summary, created_at)
SELECT 'ada', 'warning', 'Disk almost full', strftime('%Y-%m-%dT%H:%M:%S', '2026-03-02T09:00:00', (n * 170 / 30) || ' seconds')
FROM loop;

INSERT INTO decisions VALUES (1, 'Buy a larger disk', 90);
