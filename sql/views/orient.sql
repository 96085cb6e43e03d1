-- orient_events: live events that are not suppressed, newest first.
{name} /* sqlite-tidy */ AS
SELECT * FROM {table}
WHERE {is_shown}
ORDER BY {newest_first}
