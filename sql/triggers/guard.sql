-- Acts on a new row that repeats the latest equal row, whether that one is live or retired.
{name} AFTER INSERT ON {table} /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
  AND ({has_text})
  AND EXISTS (SELECT 1 FROM {table} WHERE {is_new_row} AND NOT {excluded} AND NOT {protected})
  AND EXISTS (SELECT 1 FROM {table} AS tidy_earlier WHERE {is_repeated})
BEGIN
{action}
END
