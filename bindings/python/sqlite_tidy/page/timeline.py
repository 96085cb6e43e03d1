"""Counts a table's rows, and the copies among them, in equal steps of time. It is only ever drawn."""

from sqlite_tidy.client import Row, Tidy, quote

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEPS = [MINUTE * n for n in (1, 2, 5, 10, 30)] + [HOUR * n for n in (1, 2, 3, 6, 12)]
STEPS += [DAY * n for n in (1, 2, 4, 7, 14, 30, 91, 365, 730)]
MOST_BINS = 96
# A time outside the years 1971 to 2099 is most likely a placeholder, and would squeeze all others into one bar.
EARLIEST, LATEST = 31_536_000, 4_102_444_800


def timeline(tidy: Tidy, table: str) -> Row:
    profile = tidy.profile(table)
    if profile["time"] is None:
        return {"bins": []}
    table, form = profile["table"], profile["time_format"]
    seconds = f"CAST(tidy_time({quote(profile['time'])}, ?1) AS INTEGER)"
    key = ", ".join(map(quote, profile["key"]))
    key = f"json_array({key})" if len(profile["key"]) > 1 else key
    # LIMIT keeps SQLite from working out the time again at each mention.
    timed = f"(SELECT {seconds} AS at, {key} AS id FROM {quote(table)} LIMIT -1 OFFSET 0)"
    (span,) = tidy.rows(
        f"SELECT min(at) AS first, max(at) AS last FROM {timed} WHERE at BETWEEN ? AND ?", form, EARLIEST, LATEST
    )
    if span["first"] is None:
        return {"bins": []}
    step = next(step for step in STEPS if span["last"] // step - span["first"] // step < MOST_BINS)
    has_copies = profile["text"] and profile["kind"] == "facts"
    is_copy = "id IN (SELECT id FROM dup_rows(?2, '{\"strict\":true}') WHERE action = 'retire')" if has_copies else 0
    counted = tidy.rows(
        f"SELECT count(*) FILTER (WHERE {is_copy}) AS copies, count(*) AS rows, "
        f"CASE WHEN at BETWEEN ?3 AND ?4 THEN at / ?5 END AS bin FROM {timed} GROUP BY bin",
        *(form, table, span["first"], span["last"], step),
    )
    found = {row.pop("bin"): row for row in counted}
    nothing = {"rows": 0, "copies": 0}
    numbers = range(span["first"] // step, span["last"] // step + 1)
    bins = [{"at": n * step, "end": (n + 1) * step, **found.get(n, nothing)} for n in numbers]
    return {"bins": bins, "undated": found.get(None, nothing)["rows"]}
