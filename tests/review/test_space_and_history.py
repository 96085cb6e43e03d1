"""The Space and History screens, in Chromium."""

from pathlib import Path

from playwright.sync_api import expect

from support.review import apply, button, fits, preview, region


def test_pruning_and_shrinking_make_the_file_smaller(blank, serve, page):
    blank.rows("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, created_at INTEGER)")
    blank.insert("notes", [(n, f"Note {n} " + "at length " * 200, 1_770_000_000 + n) for n in range(1, 501)])
    page.goto(serve(blank).url + "#space")
    page.get_by_label("Amount").fill("10")
    page.get_by_label("Unit").select_option(label="rows")
    expect(preview(page, "Prune…")).to_contain_text("Row 1: Note 1 at length")
    assert "Purged 490 rows" in apply(page)
    expect(button(page, "Prune…")).to_be_focused()
    assert Path(blank.path).stat().st_size > 1_000_000

    page.get_by_label("Give up undoing").check()
    page.get_by_label("Delete the backups").check()
    expect(preview(page, "Shrink…")).to_contain_text("1 batch can then never be undone")
    assert " MB, and is now " in apply(page)
    assert (blank.ids("notes"), list(Path().glob("*.bak-*"))) == ([*range(491, 501)], [])
    assert Path(blank.path).stat().st_size < 200_000


def test_pruning_to_a_size(blank, serve, page):
    blank.rows("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT, created_at INTEGER)")
    blank.insert("notes", [(n, f"Note {n} " + "at length " * 300, 1_770_000_000 + n) for n in range(1, 501)])
    page.goto(serve(blank).url + "#space")
    page.get_by_label("Amount").fill("1")
    page.get_by_label("Unit").select_option(label="MB of the file")
    preview(page, "Prune…")
    apply(page)
    page.get_by_label("Give up undoing").check()
    preview(page, "Shrink…")
    apply(page)
    assert (500_000 < Path(blank.path).stat().st_size <= 1_000_000, blank.ids("notes")[-1]) == (True, 500)


def test_the_timeline_lines_up_with_its_axis_and_takes_focus(store, serve, page):
    page.goto(serve(store).url + "#space?table=events")
    chart = region(page, "Rows over time")
    chart.get_by_label("Table", exact=True).focus()
    expect(chart).to_contain_text("Worst flood: 144 copies in 160 rows, from 2026-03-04 12:00")
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(chart.locator(".legend")).to_contain_text("from 2026-03-05 00:00")
    store.rows("DELETE FROM events WHERE created_at NOT LIKE '2026-03-05T09:00%'")
    page.reload()
    bar, axis = chart.get_by_role("img").bounding_box(), chart.locator(".axis").bounding_box()
    assert (bar["x"], bar["width"]) == (axis["x"], axis["width"])


def test_history_says_what_was_done_and_brings_rows_back(store, serve, page):
    store.script(
        "CREATE TABLE counts (n); INSERT INTO counts VALUES (0);"
        "CREATE TRIGGER counting AFTER DELETE ON memories BEGIN UPDATE counts SET n = n + 1; END"
    )
    backup = store.apply("tidy_decide", "memories", [[1, 2, "supersedes"]], purge=True, reason="it moved")["backup"]
    store.apply("tidy_retire", "memories", [5, 6])
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(serve(store).url + "#history")
    expect(page.get_by_role("listitem")).to_contain_text(["Retired 2 rows of memories", "Purged 1 row of memories"])
    purge = page.get_by_role("listitem").nth(1)
    for fact in ("it moved", backup, "Triggers changed 1 row of counts"):
        expect(purge).to_contain_text(fact)
    purge.get_by_text("Rows", exact=True).click()
    expect(purge).to_contain_text("listens on port 5432")
    assert fits(page)

    def bring_back(text, *shown):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        for fact in (text, *shown):
            expect(page.get_by_role("listitem")).to_contain_text([fact])
        expect(page.get_by_role("listitem")).to_have_count(1)
        preview(page, "Bring back…")
        return apply(page)

    assert "Restored row 5" in bring_back("月曜日", "retired in batch 2")
    assert store.column("SELECT id FROM memories WHERE deleted_at IS NOT NULL") == [6]
    assert "Undid batch 1" in bring_back("port 5432", "Row 2 stayed", "port 6432")
    assert store.ids("memories") == [*range(1, 8)]
