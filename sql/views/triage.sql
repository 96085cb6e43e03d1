-- Triage's views. Each query is on one line, since drizzle-kit can read no other.

CREATE VIEW main.triage_jsonl /* sqlite-tidy */ AS
SELECT id, json_object('timestamp', timestamp, 'lane_id', lane_id, 'event', event, 'critical_flags', json(critical_flags), 'alert', json(CASE WHEN alert THEN 'true' ELSE 'false' END)) AS line FROM triage_events;

CREATE VIEW main.triage_stats /* sqlite-tidy */ AS
SELECT ifnull(sum(lines), 0) AS lines, ifnull(sum(emitted), 0) AS emitted, ifnull(sum(alerts), 0) AS alerts, ifnull(sum(malformed), 0) AS malformed, ifnull(sum(rule_matches), 0) AS rule_matches, ifnull(sum(rule_alerts), 0) AS rule_alerts, (SELECT count(*) FROM triage_lanes) AS lanes FROM triage_sources;
