"""The side-by-side flows on the oldest Prefect that is supported."""

import pytest

from sandbox.local import TOOLS
from tests.synth import test_as_on_a_laptop as newest
from tests.synth import test_outages as outages

pytestmark = [pytest.mark.sandbox, pytest.mark.group("oldest-side-by-side")]

sides, on_a_laptop = newest.sides, newest.on_a_laptop
relay = outages.relay
test_work_is_done_once_through_an_outage = outages.test_work_is_done_once_through_an_outage
test_child_is_made_once_although_its_reply_is_lost = outages.test_child_is_made_once_although_its_reply_is_lost


@pytest.fixture(scope="module")
def image():
    return TOOLS / "oldest"


def test_flows_do_what_they_do_on_a_laptop(sides, on_a_laptop, with_prefect_aws):
    assert on_a_laptop["count_insert_count"]["returned"] == [0, 2, 2]
    assert sides.outcomes(sides.in_a_task, **with_prefect_aws) == on_a_laptop
    assert "load" in sides.stored()


def test_rerun_on_another_task_skips_only_the_task_that_asks(sides, with_prefect_aws, tmp_path):
    run, ledger = sides.new_run("fails_once"), tmp_path / "ledger"
    for _ in range(2):
        sides.in_a_task(run=run, LEDGER=str(ledger), **with_prefect_aws)
    assert ledger.read_text().split() == ["run", "kept", "run", "42"], sides.last_log


def test_image_without_prefect_aws_runs_its_flows_and_is_told_where_results_stay(sides, on_a_laptop):
    assert sides.outcomes(sides.in_a_task) == on_a_laptop
    assert "This image has no prefect-aws" in sides.last_log
