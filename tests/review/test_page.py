"""Overview, Copies and History, in Chromium."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from support.hosts import STRESS, quoted
from support.review import button, fits, preview, region

DISK = "SELECT count(*) FROM events WHERE summary LIKE 'Disk%'"
ANOTHER_COPY = (
    "INSERT INTO events (agent_id, event_type, summary, created_at) "
    "VALUES ('ada', 'warning', 'Disk almost full on build-02', '2026-03-20T00:00:00')"
)


def test_from_the_overview_to_a_purge_and_its_undo(store, serve, page):
    before = store.snapshot()
    page.goto(serve(store).url)
    expect(region(page, "Next step")).to_contain_text("387 rows of events are exact copies")
    expect(page.get_by_role("img", name="Worst flood: 144 copies in 160 rows, from 2026-03-04 12:00")).to_be_visible()
    expect(page.get_by_role("row", name="messages transcript")).to_contain_text("600")
    expect(region(page, "Doctor")).to_contain_text("no faults")

    page.get_by_role("link", name="See the copies").click()
    expect(region(page, "Groups").locator(".times")).to_have_text(["×240", "×90", "×60"])
    expect(region(page, "1 held row")).to_contain_text("differs in source")
    expect(region(page, "To purge")).to_contain_text("memories.event_id in 1 row will point at the row that stays")
    page.get_by_label("Include the 89 copies of row 1641").uncheck()
    dialog = preview(page)
    expect(dialog).to_contain_text("The application will stop seeing these rows")
    assert store.snapshot() == before
    dialog.get_by_label("Reason").fill("a tool looped")
    button(dialog, "Purge 298 rows").click()
    expect(page.locator("#notice")).to_contain_text("Purged 298 rows of events. This is batch 1")
    expect(region(page, "Groups").locator(".times")).to_have_text(["×90"])
    assert (store.one(DISK), store.one("SELECT max(event_id) FROM memories")) == (1, 1401)
    assert len(list(Path().glob("memory.db.bak-*"))) == 1

    page.get_by_role("navigation").get_by_role("link", name="History").click()
    expect(page.get_by_role("listitem")).to_contain_text("a tool looped")
    expect(page.get_by_role("listitem")).to_contain_text("by review page")
    button(page, "Undo batch 1").click()
    button(page.get_by_role("dialog"), "Undo").click()
    expect(page.get_by_role("listitem")).to_contain_text("Undone")
    assert store.snapshot() == before


def test_retiring_in_another_mode_by_keyboard(store, serve, page):
    page.goto(serve(store).url + "#copies?table=events")
    page.get_by_label("Mode").select_option("normalized")
    page.get_by_label("Action").select_option("retire")
    expect(region(page, "To retire")).to_contain_text("The application will still see these rows")
    expect(page.locator(".example")).to_have_text(["no new mail."])
    page.get_by_label("Hold rows").press("Space")
    expect(region(page, "To retire")).to_contain_text("389 rows")
    button(page, "Preview").press("Enter")
    expect(page.get_by_role("heading", name="Retire 389 rows of events")).to_be_focused()
    button(page, "Retire 389 rows").press("Enter")
    expect(page.locator("#notice")).to_be_focused()
    assert (store.one(DISK), store.one("SELECT count(*) FROM tidy_ledger")) == (240, 389)


def test_a_stale_preview_and_a_lock_change_nothing(store, serve, page):
    served = serve(store)
    page.goto(served.url + "#copies")
    dialog = preview(page)
    store.rows(ANOTHER_COPY)
    button(dialog, "Purge 387 rows").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The rows have changed since this preview")
    assert store.one(DISK) == 241

    button(dialog, "Preview again").click()
    expect(dialog).to_contain_text("The list came to 387 rows")
    store.rows("BEGIN IMMEDIATE")
    button(dialog, "Purge 388 rows").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The database is locked")
    expect(dialog).to_contain_text("Nothing was changed")
    store.rows("ROLLBACK")
    assert store.one(DISK) == 241
    button(dialog, "Try again").click()
    expect(page.locator("#notice")).to_contain_text("Purged 388 rows")


def test_loading_locked_empty_and_stopped(blank, serve, page):
    blank.rows("BEGIN EXCLUSIVE")
    served = serve(blank)
    waiting = []
    page.route("**/api/info", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/api/info"):
        page.goto(served.url)
    expect(page.get_by_text("Scanning every table")).to_be_visible()
    waiting[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("another program has held a lock on memory.db")
    blank.rows("ROLLBACK")
    button(page, "Try again").click()
    expect(page.get_by_role("heading", name="This database has no rows")).to_be_visible()
    page.goto(served.url + "#history")
    expect(page.get_by_role("heading", name="No batches yet")).to_be_visible()
    blank.script("CREATE TABLE versions (id INTEGER PRIMARY KEY); INSERT INTO versions VALUES (1)")
    page.goto(served.url + "#copies")
    page.reload()
    expect(page.get_by_role("heading", name="versions has no text to compare")).to_be_visible()
    page.goto(served.url + "#copies?table=nowhere")
    expect(page.get_by_role("alert")).to_contain_text("nowhere")
    served.stop()
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_read_only_offers_no_writes(store, serve, page):
    store.apply("tidy_retire", "events", 1)
    served = serve(store, "--read-only")
    page.goto(served.url + "#copies")
    expect(preview(page).get_by_role("button")).to_have_text(["Close"])
    page.goto(served.url + "#history")
    expect(page.get_by_role("listitem")).to_contain_text("Retire: 1 row of events")
    expect(page.get_by_role("button")).to_have_count(0)
    assert [served.ask(action, batch=1)["code"] for action in ("clean", "decide", "undo")] == ["read_only"] * 3
    assert store.rows("SELECT undone_at FROM tidy_history") == [(None,)]


def test_odd_names_texts_and_keys_in_a_narrow_dark_window(blank, serve, page):
    table, markup, large = 'notes <b>"&?', "<img src=x onerror=alert(1)>" + "w" * 1_000_000, 2**62
    blank.rows(f"CREATE TABLE {quoted(table)} (id INTEGER PRIMARY KEY, text TEXT)")
    blank.insert(quoted(table), [(large + 1, markup), (large + 2, markup), (large + 3, "other"), (large + 4, "other")])
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(blank).url)
    expect(region(page, "Rows over time")).to_contain_text("no time column")
    assert fits(page)
    page.get_by_role("link", name=table).click()
    expect(region(page, "Groups")).to_contain_text("<img src=x onerror=alert(1)>www")
    expect(page.locator("main img, main b")).to_have_count(0)
    assert fits(page)
    assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor") == "rgb(17, 21, 24)"
    page.get_by_label(f"of row {large + 3}").uncheck()
    button(preview(page), "Purge 1 row").click()
    expect(page.locator("#notice")).to_contain_text("Purged 1 row")
    assert blank.ids(quoted(table)) == [large + 1, large + 3, large + 4]


def test_a_purge_while_the_application_writes(store, serve, page):
    store.rows("PRAGMA journal_mode = WAL")
    application, done = store.another(load=False), Event()
    application.rows("PRAGMA busy_timeout = 30000")

    def write():
        for n in count(1):
            application.rows("INSERT INTO events VALUES (NULL, 'cy', 'result', ?, NULL, '2026-03-20')", f"Job {n}")
            if done.wait(0.02):
                return n

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write)
        try:
            page.goto(serve(store, "--timeout", "30").url + "#copies")
            button(preview(page), "Purge 387 rows").click()
            expect(page.locator("#notice")).to_contain_text("Purged 387 rows")
        finally:
            done.set()
    assert (store.one(DISK), store.one("SELECT count(*) FROM events WHERE agent_id = 'cy'")) == (1, written.result())


@pytest.mark.parametrize("rows", [3_000, 1_000_000] if STRESS else [3_000])
def test_a_large_table_is_listed_in_part_and_cleaned_whole(blank, serve, page, rows):
    """A fifth of the rows are one flood, and another fifth come in twos."""
    blank.rows("CREATE TABLE events (id INTEGER PRIMARY KEY, summary TEXT, created_at INTEGER)")
    blank.rows(
        "WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n + 1 < ?1) "
        "INSERT INTO events SELECT n + 1, CASE n * 5 / ?1 WHEN 1 THEN 'Disk almost full' "
        "WHEN 3 THEN 'Retried job ' || (n / 2) ELSE 'Closed ticket ' || n END, 1770000000 + n FROM up",
        rows,
    )
    copies, patience, start = rows // 5 - 1 + rows // 10, 30_000 + rows // 2, time.monotonic()

    def wait_for(step, locator, text):
        expect(locator).to_contain_text(text, timeout=patience)
        print(f"{rows:,} rows: {step} after {time.monotonic() - start:.1f} s")

    page.goto(serve(blank, "--timeout", "60").url)
    wait_for("overview", region(page, "Next step"), f"{copies:,} rows of events")
    wait_for("timeline", region(page, "Rows over time"), "Worst flood")
    page.get_by_role("link", name="See the copies").click()
    wait_for("groups", region(page, "Groups"), f"{rows // 10 - 49:,} smaller groups not listed")
    expect(page.get_by_role("listitem")).to_have_count(50)
    button(page, "Preview").click()
    wait_for("preview", page.get_by_role("dialog"), "that the list does not show")
    button(page, f"Purge {copies:,} rows").click()
    wait_for("purge", page.locator("#notice"), "Purged")
    assert blank.one("SELECT count(*) FROM events") == rows - copies
    page.get_by_role("navigation").get_by_role("link", name="Review").click()
    wait_for("review", region(page, "Pair"), "Pair 1 of")
