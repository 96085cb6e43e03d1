-- A time in any of its spellings as Unix seconds, or NULL. It mirrors src/time.rs.
(CASE WHEN typeof({time}) IN ('integer', 'real') OR ({time} GLOB '[0-9]*' AND {time} NOT GLOB '*[^0-9.]*')
    THEN {time} / (CASE WHEN abs({time}) >= 1e11 THEN 1000.0 ELSE 1.0 END)
    ELSE round((julianday(CASE WHEN {time} GLOB '*:*[+-][0-9][0-9][0-9][0-9]'
      THEN substr({time}, 1, length({time}) - 2) || ':' || substr({time}, -2)
      ELSE replace(replace(upper(trim({time})), ',', '.'), 'UTC', 'Z') END) - 2440587.5) * 86400, 3) END)
