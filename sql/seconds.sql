-- A time in any of its spellings as Unix seconds, or NULL. It mirrors src/time.rs.
(CASE WHEN typeof({time}) IN ('integer', 'real') OR ({time} GLOB '[0-9]*' AND {time} NOT GLOB '*[^0-9.]*')
    THEN {time} / (CASE WHEN abs({time}) >= 1e11 THEN 1000.0 ELSE 1.0 END)
    ELSE (SELECT round((julianday(CASE
        WHEN stamp GLOB '*:*[+-][0-9][0-9][0-9][0-9]' THEN substr(stamp, 1, length(stamp) - 2) || ':' || substr(stamp, -2)
        WHEN stamp GLOB '*:*[+-][0-9][0-9]' THEN stamp || ':00'
        ELSE stamp END) - 2440587.5) * 86400, 3)
      FROM (SELECT replace(replace(replace(upper(CASE WHEN {time} GLOB '????????T??????*'
        THEN printf('%.4s-%.2s-%.5s:%.2s:%s', {time}, substr({time}, 5), substr({time}, 7), substr({time}, 12), substr({time}, 14))
        ELSE trim({time}) END), ',', '.'), 'UTC', 'Z'), 'GMT', 'Z') AS stamp)) END)
