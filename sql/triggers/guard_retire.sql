-- The guard's usual action. It deletes before it inserts, because the application's own conflict clause would override
-- an OR REPLACE here. A repeat of a duplicate goes to that duplicate's survivor.
  DELETE FROM tidy_ledger WHERE table_name = {table_name} AND row_key = {new_key};
  INSERT INTO tidy_ledger (table_name, row_key, state, row_time, row_text, reason, at, by_key, by_time, by_digest)
  SELECT {table_name}, {new_key}, 'duplicate', {new_time}, {new_text}, 'guard: exact repeat',
    strftime('%Y-%m-%dT%H:%M:%SZ', 'now'),
    CASE WHEN tidy_entry.by_key IS NULL THEN {earlier_key} ELSE tidy_entry.by_key END,
    CASE WHEN tidy_entry.by_key IS NULL THEN {earlier_time} ELSE tidy_entry.by_time END,
    tidy_entry.by_digest
  FROM {table} AS tidy_earlier LEFT JOIN tidy_ledger AS tidy_entry
    ON tidy_entry.state = 'duplicate' AND tidy_entry.by_table IS NULL AND {earlier_holds}
  WHERE {is_repeated};
