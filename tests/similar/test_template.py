import pytest


def test_counters_are_one_group(db):
    assert db.texts("retry 1 of 5", "retry 2 of 5").groups(mode="template") == [(1, [2])]


def test_ids_times_paths_and_addresses_are_masked(db):
    db.texts(
        "Job 550e8400-e29b-41d4-a716-446655440000 wrote /var/a.log at 2026-01-01T10:00:00Z from 10.0.0.1:80 in 5 ms",
        "job deadbeefcafe wrote C:\\logs\\b.txt at Mon Jan 5 09:00:01 from build.example.com in 1.2 s",
        "第3次重试失败",
        "第12次重试失败",
    )
    assert db.groups(mode="template") == [(1, [2]), (3, [4])]


def test_a_variable_is_learned_from_the_rows(db):
    db.texts(*(f"login from host 7 user={name}" for name in ["root", "guest", "ada", "test", "admin", "bob"]))
    assert db.groups(mode="template") == [(1, [2, 3, 4, 5, 6])]


def test_a_few_names_count_only_after_a_noun_that_takes_one(db):
    db.texts(*(f"{start} {word}" for start in ["logout of user", "the user chose"] for word in ["ada", "bob", "eve"]))
    assert db.groups(mode="template") == [(1, [2, 3])]


@pytest.mark.parametrize("shape", ["job 7 {}", "job {} on host", "the job was={}", "job-7-{}", "run job {} at 5"])
def test_outcomes_are_never_joined(db, shape):
    others = ["alpha", "beta", "gamma", "delta", "omega", "17", "sigma", "kappa"]
    db.texts(*(shape.format(word) for word in ["succeeded", "failed", *others]))
    assert [group for group in db.groups(mode="template") if {1, 2} & {group[0], *group[1]}] == []


@pytest.mark.parametrize(
    "texts",
    [
        [f"job 7 ended with conclusion={state}" for state in ["neutral", "stale", "alpha", "beta", "gamma", "delta"]],
        [f"Auftrag 7 ist jetzt {state}" for state in ["erledigt", "abgebrochen", "offen", "gesperrt", "bereit"]],
        [f"task 7 threw java.io.{name}Exception" for name in ["EOF", "FileNotFound"]],
        ["GET /api/job/7?success=true", "GET /api/job/7?success=false"],
    ],
)
def test_states_and_exceptions_stay_apart(db, texts):
    assert db.texts(*texts).groups(mode="template") == []
