"""The Review screen, in Chromium."""

from playwright.sync_api import expect

from support.review import button, fits, preview, region

RETIRED = "SELECT row_key, state, by_key FROM tidy_ledger ORDER BY row_key"


def shown_older_row(page):
    return int(region(page, "Older row").locator("header span").first.inner_text().removeprefix("row "))


def test_deciding_by_key_through_a_reload(store, serve, page):
    page.goto(serve(store).url + "#review?table=memories")
    expect(page.locator(".effect").last).to_contain_text("wherever it honours deleted_at")
    # By the older row: the key to press, and the marks on each side.
    answers = {1: ("n", ["5432", "Monday"], ["6432", "Tuesday"]), 3: ("s", [], ["always "]), 5: ("d", ["月"], ["火"])}
    for decided in range(3):
        expect(page.get_by_role("heading", name=f"Pair {decided + 1} of 3 · {decided} decided")).to_be_visible()
        older = shown_older_row(page)
        key, deleted, inserted = answers.pop(older)
        assert (page.locator("del").all_inner_texts(), page.locator("ins").all_inner_texts()) == (deleted, inserted)
        if older == 1:
            expect(region(page, "Pair")).to_contain_text("They may conflict")
            expect(region(page, "Pair")).to_contain_text("agent_id: ada")
            expect(region(page, "Newer row")).to_contain_text("2026-03-06 14:40:00")
        page.keyboard.press(key)
        if decided == 0:
            page.reload()
    expect(region(page, "Pair")).to_contain_text("1 the same, 1 distinct, 1 replaced")
    assert store.rows("SELECT * FROM tidy_history") == []

    button(preview(page), "Apply and retire").click()
    expect(page.locator("#notice")).to_contain_text("Applied 3 decisions to memories")
    expect(page.get_by_role("heading", name="No pairs to review")).to_be_visible()
    assert store.rows(RETIRED) == [(1, "superseded", 2), (4, "duplicate", 3)]
    assert store.column("SELECT id FROM memories WHERE deleted_at IS NOT NULL") == [1, 4]


def test_skip_back_undecide_and_a_row_that_changes(store, serve, page):
    page.goto(serve(store).url + "#review?table=memories")
    expect(button(page, "Preview")).to_be_disabled()
    first = shown_older_row(page)
    page.keyboard.press("d")
    button(page, "Discard").click()
    button(page.get_by_role("dialog"), "Discard").click()
    expect(page.get_by_role("heading", name="Pair 1 of 3 · 0 decided")).to_be_visible()
    expect(page.locator("dialog")).to_have_count(0)
    for key in ("s", "ArrowLeft"):
        page.keyboard.press(key)
    expect(button(page, "Same")).to_have_attribute("aria-pressed", "true")
    for key in ("u", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Pair 2 of 3 · 0 decided")).to_be_visible()
    edited = shown_older_row(page)
    page.keyboard.press("s")
    page.get_by_label("Action").select_option("purge")
    page.get_by_label("Action").focus()
    kept = shown_older_row(page)
    page.keyboard.press("s")
    button(page, "Return to 1 skipped pair").click()
    assert shown_older_row(page) == first

    dialog = preview(page)
    store.rows("UPDATE memories SET content = 'Something else entirely' WHERE id = ?", edited)
    button(dialog, "Apply and purge").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The rows have changed")
    assert len(store.ids("memories")) == 7
    button(dialog, "Preview again").click()
    expect(dialog).to_contain_text("Left out: 1 decision")
    button(dialog, "Apply and purge").click()
    expect(page.locator("#notice")).to_contain_text("Applied 1 decision")
    assert set(range(1, 8)) - set(store.ids("memories")) == {kept + 1}


def test_read_only_only_browses(store, serve, page):
    page.goto(serve(store, "--read-only").url + "#review?table=memories")
    expect(page.get_by_role("button")).to_have_text(["←Back", "→Next"])
    for key in ("s", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Pair 2 of 3", exact=True)).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


def test_a_megabyte_of_text_with_markup_under_an_odd_key(blank, serve, page):
    words = " ".join(f"word{n % 5000}" for n in range(58_000))
    blank.rows("CREATE TABLE notes (agent_id TEXT, id BLOB, text TEXT, created_at, PRIMARY KEY (agent_id, id))")
    texts = [f"<b>start</b> {words} {middle} {words} end" for middle in ("cats", "dogs")]
    blank.insert("notes", [("<i>", b"\x00\xff", texts[0], "2026-01-01"), ("<i>", b"\x01", texts[1], "2026-01-02")])
    assert len(texts[0]) > 1_000_000
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(serve(blank).url + "#review")
    expect(page.locator("del, ins")).to_have_text(["cats", "dogs"])
    expect(region(page, "Older row")).to_contain_text("<b>start</b>")
    expect(page.locator("main b, main i")).to_have_count(0)
    assert (len(page.inner_text("main")) < 5000, fits(page)) == (True, True)
    button(page, "more characters").first.click()
    assert 20_000 < len(page.inner_text("main")) < 25_000
    button(page, "Newer replaces older").click()
    button(preview(page), "Apply and purge").click()
    expect(page.locator("#notice")).to_contain_text("Applied 1 decision")
    assert blank.column("SELECT id FROM notes") == [b"\x01"]


def test_the_marks_lose_nothing_and_are_the_fewest(blank, serve, page):
    """For every two texts of up to four of three characters, against the longest common subsequence."""
    page.goto(serve(blank).url)
    wrong = page.evaluate(
        """async () => {
        const { diff } = await import("./diff.mjs");
        const texts = [""];
        for (const text of texts) if (text.length < 4) texts.push(...[..."一二三"].map((next) => text + next));
        const common = (a, b) => !a || !b ? 0 : a[0] === b[0]
            ? 1 + common(a.slice(1), b.slice(1)) : Math.max(common(a.slice(1), b), common(a, b.slice(1)));
        const join = (runs) => runs.map((run) => run.text).join("");
        const same = (runs) => join(runs.filter((run) => !run.isChanged));
        return texts.flatMap((a) => texts.map((b) => [a, b])).filter(([a, b]) => {
            const [left, right] = diff(a, b);
            const isWhole = join(left) === a && join(right) === b;
            return !(isWhole && same(left) === same(right) && same(left).length === common(a, b));
        });
    }"""
    )
    assert wrong == []
