-- When the application deletes a row: drops its ledger entry, and nulls each self-reference to it, column by column.
{name} AFTER DELETE ON {table} /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
BEGIN
  DELETE FROM tidy_ledger WHERE table_name = {table_name} AND row_key = {old_key};{unlink}
END
