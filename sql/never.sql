-- True for a time of deletion that says "never": nothing, the column's own default, or the first or last time that
-- some language can count, such as Go's year 1, the Unix epoch, or the largest 32-bit integer.
({time} IS NULL OR {time} COLLATE NOCASE IN (0, '0', '', 'false', 'f', 'n', 'no', 'null', 'none', 'never', 'infinity',
    '-1', 2147483647, 4294967295, 253402300799, 253402300799000, 253402300799999, 9223372036854775807, 99991231{own})
  OR CASE typeof({time}) WHEN 'text'
    THEN {time} GLOB '[0-9][0-9][0-9][0-9]-*' AND substr({time}, 1, 10) NOT BETWEEN '1970-01-02' AND '2098-12-31'
    ELSE {time} < 0 END)
