-- Adds a rule, and turns a log into its changes of state. A second poll finds nothing new.
-- sqlite3 < examples/recipes/triage_log.sql
.load ./dist/tidy0
.mode box

-- Feeding no lines makes the tables, so that the rules can be edited first.
SELECT triage_feed('') AS installed;
INSERT INTO triage_rules (name, pattern) VALUES ('disk', 'disk at 9\d%');

SELECT triage_poll('examples/data/agents.txt') AS first_poll;
SELECT triage_poll('examples/data/agents.txt') AS second_poll;
SELECT timestamp, severity, lane_id, event, critical_flags, alert FROM triage_events;
