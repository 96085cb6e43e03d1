-- The guard's usual action. It deletes before it inserts, because the application's own conflict clause would override
-- an OR REPLACE here.
  DELETE FROM tidy_ledger WHERE table_name = {table_name} AND row_key = {new_key};
  INSERT INTO tidy_ledger (table_name, row_key, state, row_time, row_text, reason, at, by_key, by_time)
  SELECT {table_name}, {new_key}, 'duplicate', {new_time}, {new_text}, 'guard: exact repeat',
    strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), {kept_key}, {kept_time}
  {repeated};
