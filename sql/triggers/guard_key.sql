-- True where a key says nothing of its row: a number close to those before it, or a random id. The proof knows more
-- kinds of random id than this does. What comes before the random part must be the same in both rows.
CASE typeof({new}) WHEN 'integer' THEN {is_numbered} OR {new} <= 10000
    OR EXISTS (SELECT 1 FROM {table} WHERE {key} BETWEEN {new} - 100 AND {new} - 1)
  WHEN 'blob' THEN length({new}) >= 8
  ELSE rtrim({new}, '0123456789') = rtrim({old}, '0123456789')
      AND length({new}) - length(rtrim({new}, '0123456789')) BETWEEN 1 AND 5
      AND instr({noun}, lower(rtrim(rtrim({new}, '0123456789'), '-_:'))) = 1
    OR rtrim({new}, {hex}) = rtrim({old}, {hex}) AND length({new}) - length(rtrim({new}, {hex})) >= 8
      AND (length({new}) >= 32 OR substr({new}, length(rtrim({new}, {hex})) + 1) GLOB '*[a-fA-F]*[0-9]*')
      AND lower(rtrim({new}, {hex} || '_:')) NOT IN ('user', 'agent', 'tenant', 'org', 'account')
    OR length({new}) >= 20 AND length({new}) = length({old}) AND {new} NOT GLOB '*[^0-9A-Za-z_-]*'
      AND ({new} NOT GLOB '*[_-]*' AND {new} GLOB '*[0-9][A-Za-z]*[0-9]*'
        OR length({new}) = 21 AND {new} GLOB '*[A-Z]*[A-Z]*[A-Z]*[A-Z]*')
  END
