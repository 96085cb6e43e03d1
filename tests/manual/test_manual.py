"""Runs the manual's examples, and holds them to the results that it shows.

`…` stands for any text within a line, and a line of `…` alone for any number of lines.
"""

import os
import re
import shutil
import subprocess

import pytest

from support.hosts import LIBRARY, PROGRAMS, ROOT, Db, run, shell, without_progress

PAGES = {str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
# A program written against a release keeps working, so a name never leaves this list.
FUNCTIONS = """dup_aliases dup_clusters dup_groups dup_labels dup_matches dup_pairs dup_review dup_rows
    event_bulk_retire event_mark_noise event_restore event_retire event_supersede event_suppress_from_orient jaccard
    tidy_clean tidy_compact tidy_decide tidy_dedupe tidy_doctor tidy_doctor_json tidy_erase tidy_forget tidy_history
    tidy_identity tidy_last_error tidy_mask tidy_merge tidy_normalize tidy_policies tidy_policy tidy_preset tidy_profile
    tidy_prune tidy_purge tidy_references tidy_regexp tidy_relabel tidy_remember tidy_repair tidy_replace tidy_restore
    tidy_resume tidy_retire tidy_run tidy_scan tidy_scan_json tidy_setup tidy_signature tidy_similarity tidy_suspend
    tidy_teardown tidy_template tidy_time tidy_traces tidy_undo tidy_version triage_feed triage_poll
    tidy_batch_rows tidy_finding_rows tidy_findings tidy_findings_json"""


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page], re.S)


def pages_with(language):
    return sorted(page for page in PAGES if blocks(page, language))


def check_shows(printed, shown):
    lines = shown.splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "…\n" else ".*".join(map(re.escape, line.split("…"))) for line in lines)
    assert re.fullmatch(pattern, printed), f"{printed}\nis not\n{shown}"


def merged_output(command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options).stdout


@pytest.mark.parametrize("page", pages_with("sql"))
def test_sql(page, tmp_path):
    for number, script in enumerate(filter(None, re.split(r"(?m)^(?=\.read )", "".join(blocks(page, "sql"))))):
        (tmp_path / str(number)).mkdir()
        command = ["sqlite3", "-init", os.devnull, tmp_path / str(number) / "memory.db"]
        printed = merged_output(command, input=f".load {LIBRARY}\n{script}", cwd=ROOT)
        printed = re.sub(r"(Runtime error|Error:) near line \d+:", "Error:", printed)
        check_shows(printed, "".join(re.findall(r"(?m)^-- → (.*\n)", script)))


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands(page, tmp_path):
    shell(tmp_path / "memory.db", ".read examples/data/flood.sql")
    shutil.copy(ROOT / "examples/data/agents.txt", tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "COLUMNS": "80", "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    for example in re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]:
        command, shown = example.split("\n", 1)
        check_shows(without_progress(merged_output(command, shell=True, cwd=tmp_path, env=environment)), shown)


def test_the_functions_are_these_and_each_has_an_example():
    names = "SELECT name FROM pragma_function_list UNION SELECT name FROM pragma_module_list"
    added = set(Db("apsw").column(names)) - set(Db("apsw", load=False).column(names))
    assert added == {*FUNCTIONS.split(), "tidy_internal_row"}
    examples = "".join(block for page in PAGES if "reference/" in page for block in blocks(page, "sql"))
    assert set(FUNCTIONS.split()) <= set(re.findall(r"\w+", examples))


@pytest.mark.parametrize("name", ["Error", "Warning"])
def test_every_kind_is_listed(name):
    variants = re.search(rf"pub enum {name}Kind {{(.*?)\n}}", (ROOT / f"src/{name.lower()}.rs").read_text(), re.S)[1]
    kinds = {re.sub(r"\B([A-Z])", r"_\1", variant).lower() for variant in re.findall(r"(?m)^    (\w+),", variants)}
    section = PAGES["docs/reference/errors.md"].split(f"## {name}s\n")[1].split("\n## ")[0]
    assert kinds == set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("recipe", "row"),
    [
        ("merge_identities", "reply MESSAGE:1 @neo-opus-4-7 @neo-opus-4-7"),
        ("tune_threshold", "2,5"),
        ("triage_log", '2026-03-02T09:01:10Z CRIT builder disk at 97% ["disk"] 1'),
    ],
)
def test_recipes(recipe, row):
    printed = shell(":memory:", f".read examples/recipes/{recipe}.sql")
    assert row in [" ".join(line.replace("│", " ").split()) for line in printed.splitlines()]


def test_the_demo():
    before, after = run("make", "--assume-old=library", "demo", cwd=ROOT).split("Recent events, after")
    assert (before.count("Disk almost full"), after.count("Disk almost full")) == (6, 1)
    assert "Chose Postgres for billing" in after
    assert all(re.search(rf"likely +│ {rule} ", before) for rule in ("copies", "junk", "expired"))
    assert (after.count("Wants invoices"), "worker idle" in after) == (2, False)
    assert re.search(r"│ +37 +│ +18 +│", after.split("Undo.")[1])
