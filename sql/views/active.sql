-- <table>_active: the live rows.
{name} /* sqlite-tidy */ AS
SELECT * FROM {table}
WHERE {is_live}
