"""Each run that infrastructure ends for good is counted once, for an urgent alarm."""

import json

import pytest
from prefect.client.schemas.objects import State, StateType
from prefect.states import Crashed, Failed, Running

from cdktf_prefect_ecs import Retries
from cdktf_prefect_ecs.controller.recovery.actions import Recovery
from cdktf_prefect_ecs.errors import OperationError
from tests.deployed.test_controller_recovery import INVALID, move, stop_task_of, take, taken  # noqa: F401
from tests.deployed.test_controller_watch import NO_ROOM, crash

pytestmark = [pytest.mark.sandbox, pytest.mark.group("controller")]

SIGTERM = "Execution was aborted by a termination signal."
SIGKILL = "Flow run process exited with non-zero status code -9."


def counted(capsys):
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    return [name for line in lines for name in ("RunsLost", "RetriesExhausted") if line.get(name) == 1]


@pytest.mark.parametrize(
    ("last_words", "retries", "ending", "counts"),
    [
        ([], Retries(), "TaskStopped", ["RunsLost"]),
        ([Crashed(message=SIGTERM)], Retries(), "TaskStopped", ["RunsLost"]),
        ([Crashed(message=SIGKILL)], Retries(), "TaskStopped", ["RunsLost"]),
        ([Crashed(message=SIGTERM)], Retries(rerun_interrupted=True), "AwaitingRestart", []),
        ([Failed(message="ValueError")], Retries(), "Failed", []),
        ([State(type=StateType.CANCELLED)], Retries(), "Cancelled", []),
    ],
    ids=["silent", "crashed by its engine", "crashed by its runner", "rerun", "failed", "cancelled"],
)
def test_flow_whose_task_stops(controller, client, take, capsys, last_words, retries, ending, counts):  # noqa: F811
    controller.create(controller.watched_pool(retries=retries))
    run = taken(controller, client)
    assert take(run)
    move(client, run, Running(), *last_words)
    for _ in range(2):
        stop_task_of(controller, run)
        controller.sweep()
    assert (client.read_flow_run(run).state_name, counted(capsys)) == (ending, counts)


@pytest.mark.parametrize(("message", "metric"), [(INVALID, "RunsLost"), (NO_ROOM, "RetriesExhausted")])
def test_ending_is_counted_though_the_controller_died_on_writing_it(controller, client, capsys, message, metric):
    controller.create(controller.watched_pool(retries=Retries(limit=0)))
    run, write = crash(controller, client, message), Recovery._set

    def write_and_die(*arguments, **options):
        write(*arguments, **options)
        raise RuntimeError

    with pytest.MonkeyPatch.context() as patched, pytest.raises(OperationError):  # noqa: PT012
        patched.setattr(Recovery, "_set", write_and_die)
        controller.sweep()
    assert (client.read_flow_run(run).state_name != "Crashed", counted(capsys)) == (True, [])
    controller.sweep()
    controller.sweep()
    assert counted(capsys) == [metric]


def test_slack_s_fault_does_not_count_the_run_again_and_plain_http_is_refused(controller, client, capsys):
    secret = controller.connection_with("http://hooks.invalid/hunter2").secret_arn
    controller.create(controller.watched_pool(slack_secret_arn=secret))
    crash(controller, client, INVALID)
    with pytest.raises(OperationError, match="must hold an https:// URL"):
        controller.sweep()
    controller.sweep()
    assert counted(capsys) == ["RunsLost"]
