"""The Findings screen, and what all screens share, in Chromium."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import randbytes
from threading import Event

import pytest
from playwright.sync_api import expect

from support.hosts import STRESS, quoted
from support.review import apply, button, fits, go, preview, region


@pytest.fixture
def notes(blank):
    """Three texts have 29, 9 and 1 copies."""
    blank.rows("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)")
    return blank.insert(
        "notes", ["Ada takes her tea black"] * 30 + ["Bo cycles to work"] * 10 + ["Cy has two cats"] * 2
    )


def counts(db):
    return dict(db.rows("SELECT substr(text, 1, 2), count(*) FROM notes GROUP BY 1"))


def finding(page, rule):
    return page.locator(".finding", has=page.locator(f"[data-tag={rule}]"))


def leave(page, text):
    page.get_by_text("Rows", exact=True).click()
    page.locator(".lines li", has_text=text).get_by_role("checkbox").uncheck()


def test_from_the_findings_to_a_purge_and_its_undo(notes, serve, page):
    before = notes.snapshot()
    page.goto(serve(notes).url)
    expect(finding(page, "copies")).to_contain_text("Ada takes her tea black")
    expect(region(page, "Chosen")).to_contain_text("39 rows chosen")
    leave(page, "Bo cycles")
    dialog = preview(page)
    expect(dialog.locator(".lines li")).to_contain_text(["×29Ada takes her tea black", "×1Cy has two cats"])
    expect(dialog).not_to_contain_text("Bo cycles")
    assert notes.snapshot() == before
    dialog.get_by_label("Reason").fill("a tool looped")
    assert "Purged 30 rows" in apply(page)
    assert counts(notes) == {"Ad": 1, "Bo": 10, "Cy": 1}

    go(page, "History")
    for fact in ("a tool looped", "by review page", "rules: copies"):
        expect(page.get_by_role("listitem")).to_contain_text(fact)
    preview(page, "Undo batch 1")
    apply(page)
    expect(page.get_by_text("Undone", exact=True)).to_be_focused()
    assert notes.snapshot() == before


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM notes WHERE id = 31",
        "UPDATE notes SET text = 'Zoe walks' WHERE id = 31",
        "INSERT INTO notes (text) VALUES ('Bo cycles to work')",
    ],
)
def test_a_text_that_was_left_stays_whatever_becomes_of_its_survivor(notes, serve, page, change):
    page.goto(serve(notes).url)
    leave(page, "Bo cycles")
    notes.rows(change)
    left = counts(notes)["Bo"]
    preview(page)
    apply(page)
    assert (counts(notes)["Ad"], counts(notes)["Bo"]) == (1, left)


def test_rows_that_came_after_the_list_are_shown_and_those_after_the_preview_stay(notes, serve, page):
    page.goto(serve(notes).url)
    expect(region(page, "Chosen")).to_be_visible()
    notes.insert("notes", ["Di plays the oboe"] * 3)
    dialog = preview(page)
    expect(dialog).to_contain_text("2 rows more than the list showed")
    expect(dialog).to_contain_text("Di plays the oboe")
    notes.insert("notes", ["Ada takes her tea black"] * 4 + ["Ed keeps bees"] * 2)
    assert "Purged 41 rows" in apply(page)
    assert counts(notes) == {"Ad": 5, "Bo": 1, "Cy": 1, "Di": 1, "Ed": 2}


def test_a_flood_is_cleaned_while_the_application_writes_it(notes, serve, page):
    notes.rows("PRAGMA journal_mode = WAL")
    application, done = notes.another(load=False), Event()
    application.rows("PRAGMA busy_timeout = 30000")

    def write():
        for written in count(1):
            application.rows("INSERT INTO notes (text) VALUES ('Ada takes her tea black')")
            if done.wait(0.02):
                return written

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write)
        try:
            page.goto(serve(notes, "--timeout", "30").url)
            title = preview(page).get_by_role("heading", level=2).inner_text()
            assert title.replace("Purge", "Purged") in apply(page)
        finally:
            done.set()
    assert len(notes.ids("notes")) == 42 + written.result() - int(re.sub(r"\D", "", title))
    assert (counts(notes)["Bo"], counts(notes)["Cy"]) == (1, 1)


def test_a_flood_does_not_hide_the_row_that_differs(blank, serve, page):
    blank.rows("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)")
    blank.insert("notes", ["Fetched the feed: status 200"] * 39 + ["Fetched the feed: status 500"] * 2)
    page.goto(serve(blank).url)
    expect(preview(page)).to_contain_text("status 500")


def test_choices_last_and_stay_in_sight(notes, serve, page):
    page.goto(serve(notes).url)
    leave(page, "Bo cycles")
    page.get_by_label("Action").select_option("retire")
    go(page, "History")
    go(page, "Findings")
    page.reload()
    expect(region(page, "Chosen")).to_contain_text("30 rows chosenYou left 1 text out")
    expect(preview(page)).to_contain_text("The application still sees them")
    assert "Retired 30 rows" in apply(page)
    assert len(notes.ids("notes")) == 42

    preview(page, "Purge them…")
    apply(page)
    assert counts(notes) == {"Ad": 1, "Bo": 10, "Cy": 1}
    finding(page, "copies").get_by_role("checkbox").first.uncheck()
    page.reload()
    expect(button(page, "Preview")).to_be_disabled()


def test_a_likely_finding_is_taken_only_when_ticked_and_can_be_repeated_nightly(blank, serve, page):
    blank.rows("CREATE TABLE memories (id INTEGER PRIMARY KEY, content TEXT, session_id TEXT)")
    blank.insert("memories", [(None, "Ada takes her tea black", f"s{n}") for n in range(5)])
    page.goto(serve(blank).url)
    expect(finding(page, "likely")).to_contain_text(re.compile("Assumes: .*session_id"))
    expect(button(page, "Preview")).to_be_disabled()
    finding(page, "likely").get_by_role("checkbox").check()
    page.get_by_label("Repeat nightly").check()
    expect(preview(page)).to_contain_text("session_id")
    assert f"sqlite-tidy run {blank.path} --apply" in apply(page)
    blank.insert("memories", [(None, "Ada takes her tea black", "s9"), (None, "Bo cycles to work", "s9")])
    blank.call("tidy_run", apply=True)
    assert len(blank.ids("memories")) == 2


def test_a_secret_is_never_shown_and_can_be_erased(notes, serve, page):
    notes.insert("notes", ["The database is postgres://app:s3sameOpen@db"] * 2)
    page.goto(serve(notes).url)
    page.get_by_text("Rows", exact=True).click()
    expect(page.locator(".lines")).to_contain_text("postgres://app:")
    expect(preview(page, "Erase them…")).to_contain_text("notes · text · 2 rows")
    assert "s3sameOpen" not in page.content()
    assert "Erased the secrets in 2 rows" in apply(page)
    assert b"s3sameOpen" not in Path(notes.path).read_bytes()


def test_an_emptied_file_is_shrunk_and_its_log_counts(blank, serve, page):
    blank.script("PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT zeroblob(3000000) AS text; DELETE FROM notes")
    on_disk = sum(Path(name).stat().st_size for name in (blank.path, f"{blank.path}-wal"))
    page.goto(serve(blank).url)
    expect(page.locator("dd").first).to_have_text(f"{on_disk / 1e6:.1f} MB")
    preview(page, "Shrink…")
    apply(page)
    expect(page.locator("dd").first).to_contain_text(" kB")
    expect(page.get_by_role("heading", name="Nothing to clean")).to_be_visible()


def test_a_store_of_checkpoints_ends_as_a_smaller_file(blank, serve, page):
    blank.rows(
        "CREATE TABLE checkpoints (thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', "
        "checkpoint_id TEXT NOT NULL, parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB, "
        "PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id))"
    )
    blank.rows(
        "CREATE TABLE writes (thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', "
        "checkpoint_id TEXT NOT NULL, task_id TEXT NOT NULL, idx INTEGER NOT NULL, channel TEXT NOT NULL, type TEXT, "
        "value BLOB, PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx))"
    )
    states = [
        ("t", "", f"c{n:03}", f"c{n - 1:03}" if n else None, "bytes", randbytes(20_000), b"{}") for n in range(100)
    ]
    page.goto(serve(blank.insert("checkpoints", states)).url)
    expect(page.locator(".finding").first).to_contain_text("snapshots")
    page.get_by_role("checkbox").first.check()
    preview(page)
    apply(page)
    finding(page, "space").get_by_role("link").first.click()
    page.get_by_label("Give up undoing").check()
    preview(page, "Shrink…")
    apply(page)
    assert blank.one("SELECT max(checkpoint_id) FROM checkpoints") == "c099"
    assert Path(blank.path).stat().st_size < 1_000_000


def test_a_fault_is_the_first_step_where_nothing_is_found(blank, serve, page):
    blank.texts("A note").script("CREATE TABLE pins (note REFERENCES m); INSERT INTO pins VALUES (99)")
    page.goto(serve(blank).url)
    expect(region(page, "Faults")).to_contain_text(re.compile(f"pins.*sqlite-tidy doctor {blank.path}"))


def test_a_damaged_file_is_not_cleaned(notes, serve, page):
    served = serve(notes)
    with open(notes.path, "r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 64)
    page.goto(served.url)
    expect(page.get_by_role("alert")).to_contain_text("The file is damaged")
    expect(button(page, "Preview")).to_have_count(0)


def test_a_stale_preview_a_lock_and_a_cancelled_wait_change_nothing(notes, serve, page):
    page.goto(serve(notes).url)
    dialog = preview(page)
    notes.rows("UPDATE notes SET text = 'Cy has three cats' WHERE id = 42")
    button(dialog, "Purge 39 rows").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The rows have changed since this preview")
    button(dialog, "Preview again").click()
    notes.rows("BEGIN IMMEDIATE")
    button(dialog, "Purge 38 rows").click()
    expect(dialog).to_contain_text(re.compile("The database is locked.*Nothing was changed"))

    page.goto(serve(notes, "--timeout", "60").url)
    button(preview(page), "Purge 38 rows").click()
    expect(dialog.get_by_role("status")).to_contain_text(re.compile(r"Applying…\d s"))
    button(dialog, "Cancel").click()
    expect(dialog).to_contain_text(re.compile("Cancelled.*Nothing was changed"))
    notes.rows("ROLLBACK")
    assert (len(notes.ids("notes")), notes.rows("SELECT * FROM tidy_history")) == (42, [])


def test_locked_cancelled_empty_and_stopped(blank, serve, page):
    blank.rows("BEGIN EXCLUSIVE")
    page.goto(serve(blank).url)
    expect(page.get_by_role("alert")).to_contain_text("another program has held a lock on memory.db")
    served = serve(blank, "--timeout", "60")
    page.goto(served.url)
    button(page, "Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")
    blank.rows("ROLLBACK")
    button(page, "Try again").click()
    expect(page.get_by_role("heading", name="Nothing to clean")).to_be_visible()
    for screen, heading in {"Clusters": "has no rows", "Space": "on disk", "History": "No batches yet"}.items():
        go(page, screen)
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    served.stop()
    go(page, "Findings")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_read_only_offers_no_writes(store, serve, page):
    store.apply("tidy_retire", "events", 1)
    served = serve(store, "--read-only")
    page.goto(served.url)
    expect(preview(page).get_by_role("button")).to_have_text(["Close"])
    page.goto(served.url + "#review?table=memories")
    region(page, "Cluster 1").press("s")
    expect(page.get_by_role("button")).to_have_count(0)
    go(page, "History")
    expect(page.get_by_role("listitem")).to_contain_text("Retired 1 row of events")
    expect(page.get_by_role("button")).to_have_text(["Search"])
    assert [served.ask(action, batch=1, plan="")["code"] for action in ("erase", "undo")] == ["read_only"] * 2
    assert store.rows("SELECT undone_at FROM tidy_history") == [(None,)]


def test_the_words_are_plain_and_the_place_is_kept_on_a_phone(store, serve, page):
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(serve(store).url)
    page.get_by_text("What the tags mean").click()
    for tag in page.locator("[data-tag]").all_inner_texts():
        expect(page.locator("details .points")).to_contain_text(f"{tag}: ")
    preview(page)
    assert not re.search(r'\((e?s)\)|tidy_|dup_|SELECT|"\w+":', page.inner_text("body"))
    page.keyboard.press("Escape")
    expect(button(page, "Preview")).to_be_focused()
    scrolled = page.evaluate("scrollY")
    assert (scrolled > 0, fits(page)) == (True, True)
    for screen in ("review?table=memories", "space", "findings"):
        page.evaluate("screen => location.hash = screen", screen)
        expect(page.locator(f"nav [href='#{screen.split('?')[0]}']")).to_have_attribute("aria-current", "page")
        expect(page.locator(".loading")).to_have_count(0)
        assert fits(page)
    assert page.evaluate("scrollY") > 0


def test_odd_names_and_texts_in_a_narrow_dark_window(blank, serve, page):
    table, markup = '<b>"&? notes', "<img src=x onerror=alert(1)>" + "w" * 1_000_000
    blank.rows(f"CREATE TABLE {quoted(table)} (id INTEGER PRIMARY KEY, text TEXT)")
    blank.insert(quoted(table), [(n, markup if n < 3 else "Another fact") for n in range(1, 5)])
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(serve(blank).url)
    leave(page, "Another fact")
    expect(page.locator(".lines")).to_contain_text("<img src=x onerror=alert(1)>www")
    expect(page.locator("main img, main b")).to_have_count(0)
    assert fits(page)
    assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor") == "rgb(17, 21, 24)"
    preview(page)
    apply(page)
    assert blank.ids(quoted(table)) == [1, 3, 4]


@pytest.mark.parametrize("rows", [3_000, 1_000_000] if STRESS else [3_000])
def test_a_large_finding_is_listed_in_part_and_cleaned_whole(blank, serve, page, rows):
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
    wait_for("findings", region(page, "Chosen"), f"{copies:,} rows chosen")
    copied = finding(page, "safe")
    copied.get_by_text("Rows", exact=True).click()
    wait_for("rows", copied, f"Texts 1 to 50 of {rows // 10 + 1:,}")
    button(copied, "Next").click()
    wait_for("next rows", copied, "Texts 51 to 100")
    expect(button(copied, "Next")).to_be_focused()
    button(page, "Preview").click()
    wait_for("preview", page.get_by_role("dialog"), "more rows, which the finding lists")
    button(page, f"Purge {copies:,} rows").click()
    wait_for("purge", page.locator("#notice"), "Purged")
    assert blank.one("SELECT count(*) FROM events") == rows - copies
