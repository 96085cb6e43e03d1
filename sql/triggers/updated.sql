-- When the application changes a retired row's owner or time but not its text, the row stays retired. A duplicate does
-- not, since it may no longer equal its survivor.
{name} AFTER UPDATE OF {columns} ON {table} /* sqlite-tidy */
WHEN {is_moved} AND NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
BEGIN
  UPDATE tidy_ledger SET row_time = {new_time}, row_text = {new_text}, text_id = NULL
  WHERE table_name = {table_name} AND row_key = {new_key} AND {old_state} <> 'duplicate';
END
