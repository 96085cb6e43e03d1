-- <table>_active: the live rows.
{name} AS /* sqlite-tidy */
SELECT * FROM {table}
WHERE {is_live}
