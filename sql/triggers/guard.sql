-- Acts on a new row that is surely a repeat. tidy_earlier is the latest equal row, and tidy_kept is that row or, if it
-- is itself a duplicate, its survivor. The last test is that the table is still defined as it was at set-up.
{name} AFTER INSERT ON {table} /* sqlite-tidy */
WHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')
  AND EXISTS (SELECT 1 {repeated}
  AND EXISTS (SELECT 1 FROM {table} WHERE {is_candidate})
  AND {is_anonymous}
  AND ({kept_state} IN ('retired', 'noise', 'retracted')
    OR ifnull({kept_state}, 'suppressed') = 'suppressed' AND {is_still_newest}))
  AND {fits}
BEGIN
{action}
END
