import re

import pytest

from tests.proof import SOAK
from tests.proof.guards import GUARDS, IN_CI, ROOT, SOURCE, run_without


@pytest.mark.parametrize("name", GUARDS)
def test_each_edit_still_finds_its_one_place(name):
    for file, old, _ in GUARDS[name].edits:
        assert (ROOT / SOURCE / file).read_text().count(old) == 1, "Update tests/proof/guards.py."


@pytest.mark.soak
@pytest.mark.parametrize("name", GUARDS if SOAK else IN_CI)
def test_a_removed_guard_is_noticed(name, tmp_path):
    run = run_without(GUARDS[name], tmp_path)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    # What follows is the simulator's list of recent requests, which names every kind of refusal.
    failure = run.stdout.partition("Last requests:")[0]
    assert re.search(f"^E .*({GUARDS[name].complaint})", failure, re.MULTILINE), run.stdout
