-- A time in any of its spellings as Unix seconds, or NULL. It mirrors src/time; the slot `count` converts a number.
(CASE WHEN typeof({time}) IN ('integer', 'real') OR ({time} GLOB '[0-9]*' AND {time} NOT GLOB '*[^0-9.]*')
    THEN {count}
    ELSE (SELECT round((julianday(CASE
        WHEN stamp GLOB '*:*[+-][0-9][0-9][0-9][0-9]' THEN substr(stamp, 1, length(stamp) - 2) || ':' || substr(stamp, -2)
        WHEN stamp GLOB '*:*[+-][0-9][0-9]' THEN stamp || ':00'
        ELSE stamp END) - 2440587.5) * 86400, 3)
      FROM (SELECT replace(replace(replace(upper(CASE
        WHEN {time} GLOB '????????T??????*'
        THEN printf('%.4s-%.2s-%.5s:%.2s:%s', {time}, substr({time}, 5), substr({time}, 7), substr({time}, 12), substr({time}, 14))
        WHEN {time} GLOB '????-??-?? * [+-][0-9][0-9][0-9][0-9] *' THEN substr({time}, 1, instr(substr({time}, 12), ' ') + 16)
        WHEN {time} GLOB '???, [0-9][0-9] ??? ???? *'
        THEN printf('%.4s-%02d-%.2s %s', substr({time}, 13),
          (instr('JanFebMarAprMayJunJulAugSepOctNovDec', substr({time}, 9, 3)) + 2) / 3, substr({time}, 6), substr({time}, 18))
        WHEN {time} GLOB '???, [0-9] ??? ???? *'
        THEN printf('%.4s-%02d-0%.1s %s', substr({time}, 12),
          (instr('JanFebMarAprMayJunJulAugSepOctNovDec', substr({time}, 8, 3)) + 2) / 3, substr({time}, 6), substr({time}, 17))
        ELSE trim({time}) END), ',', '.'), 'UTC', 'Z'), 'GMT', 'Z') AS stamp)) END)
