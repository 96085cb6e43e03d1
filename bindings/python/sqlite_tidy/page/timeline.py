"""Counts a table's rows, and the copies among them, in equal steps of time. It is only ever drawn."""

from sqlite_tidy.client import Row, Tidy, quote

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEPS = [MINUTE * n for n in (1, 2, 5, 10, 30)] + [HOUR * n for n in (1, 2, 3, 6, 12)]
STEPS += [DAY * n for n in (1, 2, 4, 7, 14, 30, 91, 365, 730)]
MOST_BINS = 96
# A time outside the years 1971 to 2099 is most likely a placeholder, and would squeeze all others into one bar.
EARLIEST, LATEST = 31_536_000, 4_102_444_800

# Unix seconds from the number {0}, for each `time_format`.
SECONDS = {
    None: "CASE WHEN {0} >= 1e17 THEN {0} / 1e9 WHEN {0} >= 1e14 THEN {0} / 1e6 "
    "WHEN {0} >= 1e11 THEN {0} / 1e3 WHEN {0} >= 1e9 THEN {0} END",
    "seconds": "{0}",
    "milliseconds": "{0} / 1e3",
    "microseconds": "{0} / 1e6",
    "nanoseconds": "{0} / 1e9",
    "julian": "({0} - 2440587.5) * 86400",
    "excel": "({0} - 25569) * 86400",
    "apple": "{0} + 978307200",
    "chrome": "{0} / 1e6 - 11644473600",
    "yyyymmdd": "strftime('%s', printf('%04d-%02d-%02d', {0} / 10000, {0} / 100 % 100, {0} % 100))",
}


def timeline(tidy: Tidy, table: str) -> Row:
    profile = tidy.profile(table)
    result = {"column": profile["time"], "step": MINUTE, "bins": [], "undated": 0}
    if profile["time"] is None:
        return result
    time, table = quote(profile["time"]), profile["table"]
    from_number = SECONDS[profile["time_format"]].format(f"({time} + 0)")
    seconds = f"CAST(CASE WHEN {time} GLOB '????-*' THEN strftime('%s', {time}) ELSE {from_number} END AS INTEGER)"
    key = ", ".join(map(quote, profile["key"]))
    key = f"json_array({key})" if len(profile["key"]) > 1 else key
    # LIMIT keeps SQLite from working out the time again at each mention.
    timed = f"(SELECT {seconds} AS at, {key} AS id FROM {quote(table)} LIMIT -1 OFFSET 0)"
    (span,) = tidy.rows(
        f"SELECT min(at) AS first, max(at) AS last FROM {timed} WHERE at BETWEEN ? AND ?", EARLIEST, LATEST
    )
    if span["first"] is None:
        return result
    step = next(step for step in STEPS if span["last"] // step - span["first"] // step < MOST_BINS)
    is_copy, values = "0", []
    if profile["text"] and profile["kind"] == "facts":
        is_copy = "id IN (SELECT id FROM dup_rows(?, ?) WHERE action = 'retire')"
        values = [table, {"strict": True}]
    counted = tidy.rows(
        f"SELECT count(*) FILTER (WHERE {is_copy}) AS copies, count(*) AS rows, "
        f"CASE WHEN at BETWEEN ? AND ? THEN at / ? END AS bin FROM {timed} GROUP BY bin",
        *values,
        span["first"],
        span["last"],
        step,
    )
    found = {row.pop("bin"): row for row in counted}
    nothing = {"rows": 0, "copies": 0}
    bins = [{"at": n * step, **found.get(n, nothing)} for n in range(span["first"] // step, span["last"] // step + 1)]
    return result | {"step": step, "bins": bins, "undated": found.get(None, nothing)["rows"]}
