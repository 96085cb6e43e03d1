-- Acts on a new row that repeats the latest equal row, whether that one is live or retired. A duplicate whose
-- survivor is gone does not count, or no copy would ever be live again.
{name} AFTER INSERT ON {table} /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
  AND ({has_text})
  AND EXISTS (SELECT 1 FROM {table} WHERE {is_new_row} AND NOT {excluded} AND NOT {protected})
  AND EXISTS (SELECT 1 FROM {table} AS tidy_earlier WHERE {is_repeated}
  AND NOT EXISTS (SELECT 1 FROM tidy_ledger AS tidy_entry
    WHERE tidy_entry.state = 'duplicate' AND tidy_entry.by_table IS NULL AND {earlier_holds}
    AND NOT EXISTS (SELECT 1 FROM {table} AS tidy_kept WHERE {is_survivor}
      AND NOT EXISTS (SELECT 1 FROM tidy_ledger
        WHERE table_name = {table_name} AND row_key = {kept_key} AND state = 'duplicate'))))
BEGIN
{action}
END
