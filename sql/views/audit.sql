-- <table>_audit: every row, with why it is retired. The added columns are NULL for a live row.
{name} /* sqlite-tidy */ AS
SELECT {table}.*,
  {state} AS tidy_state,
  tidy_entry.reason AS tidy_reason,
  ifnull(tidy_entry.by_table || ':' || tidy_entry.by_key, tidy_entry.by_key) AS tidy_by,
  tidy_entry.at AS tidy_at,
  tidy_entry.batch AS tidy_batch
FROM {table} LEFT JOIN tidy_ledger AS tidy_entry
  ON {holds}
