"""The random schemas notice a missing clause. `make stress` builds a library in which one can be switched off."""

import os
import subprocess
import sys

import pytest

from support.hosts import ROOT

MUTANT = os.environ.get("TIDY_MUTANT")


@pytest.mark.skipif(not MUTANT, reason="needs the library that `make stress` builds")
@pytest.mark.parametrize("clause", ["Values", "Keys", "Mentions", "Repointing", "Survivors", "Order"])
def test_the_random_schemas_come_to_harm_without(clause):
    test = "tests/proof/test_random_stores.py::test_a_default_clean_loses_nothing[0]"
    environment = os.environ | {"TIDY_LIBRARY": MUTANT, "TIDY_WITHOUT": clause}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", test], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert "AssertionError: harm with seed" in done.stdout, done.stdout
