"""A pool with room for few runs, and real flows that wait for each other."""

import pytest

from sandbox.drills.catalogue import DRILLS
from sandbox.drills.setups import OURS

pytestmark = [pytest.mark.sandbox, pytest.mark.group("ahead")]


@pytest.mark.parametrize(("name", "runs"), [("child-behind-a-large-run", 10), ("forbidden-large-run", 4)])
def test_no_run_waits_for_room_that_cannot_be_used(installation, name, runs):
    outcome = DRILLS[name].play(installation, OURS)
    assert (outcome.is_clean, outcome.earned) == (True, runs), outcome
