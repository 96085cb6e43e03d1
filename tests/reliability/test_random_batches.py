import random
import re

import pytest

from support.hosts import ERRORS, STRESS, Db
from support.random_schema import RandomSchema

REFUSALS = "cannot be NULL|would remove the survivor|prevented or reversed|cannot delete rows.*constraint failed"
# Seeds that once found a fault.
SEEDS = [*range(5000 if STRESS else 150), 821, 1069, 1301, 1841, 3199, 3972, 6965]


@pytest.mark.parametrize("keys", [0, 1])
def test_batches_do_no_damage_and_undo_exactly(host, keys):
    applied = refused = 0
    for seed in SEEDS:
        db = Db(host)
        schema = RandomSchema(db, random.Random(seed))
        db.rows(f"PRAGMA foreign_keys = {keys}")
        states = []
        try:
            for _ in range(4):
                function, values, options = schema.batch()
                before, violations = db.snapshot(), schema.violations()
                try:
                    if db.apply(function, *values, **options)["batch"]:
                        states.append(before)
                except ERRORS as error:
                    assert re.search(REFUSALS + "|UNIQUE constraint" * ("fill" in options), str(error))
                    assert db.snapshot() == before
                    refused += 1
                assert schema.violations() <= violations
                assert db.one("PRAGMA foreign_keys") == keys
                for index in schema.indexes:
                    db.check_index(index)
            for before in reversed(states):
                db.call("tidy_undo")
                assert db.snapshot() == before
                for index in schema.indexes:
                    db.check_index(index)
        except (AssertionError, *ERRORS) as failure:
            raise AssertionError(f"seed {seed}: {function} {values} {options}") from failure
        applied += len(states)
    print(f"{applied} batches applied and undone, {refused} refused")
    assert applied > 5 * refused
