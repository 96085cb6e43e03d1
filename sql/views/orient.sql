-- orient_events: live events that are not suppressed, newest first.
{name} AS /* sqlite-tidy */
SELECT * FROM {table}
WHERE {is_shown}
ORDER BY {newest_first}
