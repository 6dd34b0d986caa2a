"""The recovery rules, on histories and tasks that are hard to bring about in the sandbox. Times are seconds."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from prefect.client.schemas.objects import FlowRun, FlowRunPolicy, State, StateType

from cdktf_prefect_ecs import Retries, Timings
from cdktf_prefect_ecs.controller.history import History
from cdktf_prefect_ecs.controller.tasks import Task
from cdktf_prefect_ecs.controller.verdicts import NOT_NEEDED, TOO_SLOW, Case, End, Hold, Restore
from cdktf_prefect_ecs.spec.requests import Watch

SUBMIT = "Failed to submit flow run to infrastructure: "
STATES = {
    "Scheduled": (StateType.SCHEDULED, "Scheduled", None),
    "Retry": (StateType.SCHEDULED, "InfrastructureRetry", None),
    "AwaitingRetry": (StateType.SCHEDULED, "AwaitingRetry", None),
    "Pending": (StateType.PENDING, "Pending", None),
    "Submitting": (StateType.PENDING, "Submitting", None),
    "Running": (StateType.RUNNING, "Running", None),
    "Completed": (StateType.COMPLETED, "Completed", None),
    "Suspended": (StateType.PAUSED, "Suspended", None),
    "Held": (StateType.PAUSED, "AwaitingCapacity", None),
    "OurHold": (StateType.PAUSED, "AwaitingRestart", None),
    "Cancelling": (StateType.CANCELLING, "Cancelling", None),
    "Cancelled": (StateType.CANCELLED, "Cancelled", "Not tonight"),
    "SlotLost": (StateType.CANCELLED, "Cancelled", "Deployment concurrency slot lost during provisioning - no slots"),
    "NoRoom": (StateType.CRASHED, "Crashed", SUBMIT + "RESOURCE:CPU"),
    "Denied": (StateType.CRASHED, "Crashed", SUBMIT + "AccessDeniedException"),
    "Observed": (StateType.CRASHED, "Crashed", "The following containers stopped with a non-zero exit code"),
    "ByHand": (StateType.CRASHED, "Crashed", "Marked by me"),
    "Exhausted": (StateType.CRASHED, "RetriesExhausted", None),
}
NETWORK, MISSING = "CannotPullContainerError: i/o timeout", "CannotPullContainerError: not found"
SPOT = "Your Spot Task was interrupted."
TAKEN = "Scheduled@0 Pending@1 Submitting@2"
RETRIED_TWICE = f"{TAKEN} OurHold@3 Retry@4 Pending@5 NoRoom@6 Held@7 Retry@8 Retry@9 Pending@10"


def at(second):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=second)


def live(status, created=3):
    started = {"startedAt": at(created + 1)} if status == "RUNNING" else {}
    return Task(
        {
            "taskArn": f"{status}@{created}",
            "lastStatus": status,
            "desiredStatus": "RUNNING",
            "createdAt": at(created),
            **started,
        }
    )


def stopped(reason, *, created=3, ended=50, code=None, status="STOPPED"):
    ran = {} if code is None else {"startedAt": at(created + 1), "containers": [{"exitCode": code}]}
    ending = {"lastStatus": status, "desiredStatus": "STOPPED", "stoppedReason": reason, "stoppedAt": at(ended)}
    return Task({**live("PENDING", created).described, **ending, **ran})


def case(story, *tasks, now=60, log=(), rerun=False, written=-1, **run):
    states = []
    for step in story.split():
        label, second = step.split("@")
        type, name, message = STATES[label]
        states.append(State(type=type, name=name, message=message, timestamp=at(int(second))))
    watch = Watch(
        cluster_arn="cluster",
        subnet_ids=(),
        log_group="flows",
        task_cpu=1024,
        provider_weights={},
        retries=Retries(limit=2, rerun_interrupted=rerun),
        timings=Timings(),
    )
    flow_run = FlowRun(**{"flow_id": uuid.uuid4(), "deployment_id": uuid.uuid4(), **run})
    return Case(
        run=flow_run,
        history=History(states),
        tasks=tasks,
        watch=watch,
        now=at(now),
        read_log=lambda _: list(log),
        unchanged_since=lambda _: written and at(written),
    )


def told(verdict):
    if isinstance(verdict, End | Hold):
        return f"{getattr(verdict, 'name', 'Hold')} {verdict.finding.cause.id}"
    return f"Restore {verdict.state.name}" if isinstance(verdict, Restore) else verdict and type(verdict).__name__


CHILD = {"parent_task_run_id": uuid.uuid4()}
VERDICTS = {
    "passing cause": (case(TAKEN, stopped(NETWORK)), "Hold network.unreachable"),
    "unknown cause, and no code has run": (case(TAKEN, stopped("?")), "Hold unknown"),
    "lasting cause": (case(TAKEN, stopped(MISSING)), "FailedToStart image.not-found"),
    "observer was first": (case(f"{TAKEN} Observed@55", stopped(NETWORK)), "Hold network.unreachable"),
    "another task lives": (case(TAKEN, stopped(NETWORK), live("PENDING")), None),
    "task is still stopping": (case(f"{TAKEN} Running@9", stopped(SPOT, code=1, status="RUNNING"), rerun=True), None),
    "late news of an earlier attempt": (case(f"{TAKEN} OurHold@51 Retry@52 Pending@55", stopped(NETWORK)), None),
    "worker is still trying": (case(TAKEN, now=400), None),
    "worker died": (case(TAKEN, now=430), "Hold start.no-task"),
    "spare task explains nothing": (case(TAKEN, stopped(NOT_NEEDED)), None),
    "code pull": (case(TAKEN, stopped("", code=0), log=["Could not resolve host"]), "Hold network.unreachable"),
    "bad import": (case(TAKEN, stopped("", code=1), log=["ImportError: x"]), "FailedToStart container.exited"),
    "both owners share one budget": (case(RETRIED_TWICE, stopped(NETWORK)), "RetriesExhausted network.unreachable"),
    "a repeated release counts once": (
        case(f"{TAKEN} OurHold@3 Retry@4 Retry@5 Pending@6", stopped(NETWORK)),
        "Hold network.unreachable",
    ),
    "a person's retry renews it": (
        case(f"{RETRIED_TWICE} Exhausted@11 AwaitingRetry@12 Pending@13", stopped(NETWORK)),
        "Hold network.unreachable",
    ),
    "automations own a submission crash": (case(f"{TAKEN} NoRoom@9 Held@10"), None),
    "their release is late": (case(f"{TAKEN} NoRoom@9 Held@10", now=1440), None),
    "their hold is late": (case(f"{TAKEN} NoRoom@9", now=1440), None),
    "their release is lost": (case(f"{TAKEN} NoRoom@9 Held@10", now=1460), "Release"),
    "their hold is lost": (case(f"{TAKEN} NoRoom@9", now=1460), "Release"),
    "an update dropped the timer": (case(f"{TAKEN} NoRoom@9 Held@10", now=260, written=20), "Release"),
    "but the delay stands": (case(f"{TAKEN} NoRoom@9 Held@10", now=100, written=20), None),
    "an update dropped the count": (
        case(f"{TAKEN} NoRoom@3 Held@4 Retry@5 Pending@8 NoRoom@9", now=260, written=6),
        "Release",
    ),
    "they are switched off": (case(f"{TAKEN} NoRoom@9", now=260, written=None), "Release"),
    "a person's retry is beyond their last rung": (
        case(f"{TAKEN} NoRoom@3 Retry@4 Pending@5 NoRoom@6 AwaitingRetry@7 Pending@8 NoRoom@9", now=260),
        "Release",
    ),
    "our hold lasts": (case(f"{TAKEN} OurHold@10", now=189), None),
    "and ends": (case(f"{TAKEN} OurHold@10", now=190), "Release"),
    "held for a lasting cause": (case(f"{TAKEN} Denied@9 Held@10"), "FailedToStart iam.caller"),
    "held beyond the budget": (case(f"{RETRIED_TWICE} NoRoom@11 Held@12"), "RetriesExhausted capacity.cpu"),
    "child that never looked final": (case(TAKEN, stopped(NETWORK), **CHILD), "Hold network.unreachable"),
    "child that did": (case(f"{TAKEN} NoRoom@9 Held@10", **CHILD), "FailedToStart capacity.cpu"),
    "and was released all the same": (
        case(f"{TAKEN} NoRoom@9 Held@10 Retry@30 Pending@31", **CHILD),
        "FailedToStart capacity.cpu",
    ),
    "but a person may retry it": (
        case(f"{TAKEN} NoRoom@9 Held@10 Retry@11 Exhausted@12 AwaitingRetry@30 Pending@31", **CHILD),
        None,
    ),
    "no deployment": (case(TAKEN, stopped(NETWORK), deployment_id=None), "FailedToStart network.unreachable"),
    "started": (case(f"{TAKEN} Running@9", stopped(SPOT, code=143)), "TaskStopped spot.interrupted"),
    "started, opted in": (case(f"{TAKEN} Running@9", stopped(SPOT, code=1), rerun=True), "Hold spot.interrupted"),
    "opting in is bounded": (
        case(f"{RETRIED_TWICE} Running@15", stopped(SPOT, created=11, code=1), rerun=True),
        "RetriesExhausted spot.interrupted",
    ),
    "opting in covers only interruptions": (
        case(f"{TAKEN} Running@9", stopped("OutOfMemoryError", code=137), rerun=True),
        "TaskStopped container.oom",
    ),
    "a task that never ran did not end the flow": (case(f"{TAKEN} Running@9", stopped(NETWORK)), None),
    "task is gone": (case(f"{TAKEN} Running@9", now=500), "TaskStopped task.gone"),
    "running on a laptop": (case("Scheduled@0 Running@9", now=500), None),
    "killed between the flow's own retries": (
        case(
            f"{TAKEN} Running@9 AwaitingRetry@20",
            stopped(SPOT, code=143),
            empirical_policy=FlowRunPolicy(retry_type="in_process"),
        ),
        "TaskStopped spot.interrupted",
    ),
    "resumed, and its new task fails": (
        case(
            f"{TAKEN} Running@9 Suspended@20 Scheduled@30 Pending@31",
            stopped("", code=0, ended=55),
            stopped(NETWORK, created=32),
        ),
        "Hold network.unreachable",
    ),
    "lease ran out": (case(f"{TAKEN} SlotLost@40", stopped("", code=0)), "Hold start.slot-lost"),
    "cancelled by a person": (case(f"{TAKEN} Cancelled@40", stopped(NETWORK), now=500), None),
    "crashed by a person": (case(f"{TAKEN} ByHand@40", stopped(NETWORK), now=500), None),
    "cancelling with no task": (case(f"{TAKEN} Cancelling@40", stopped(NETWORK)), "FinishCancelling"),
    "cancelling a held run": (case(f"{TAKEN} NoRoom@9 Held@10 Cancelling@40"), "FinishCancelling"),
    "hold overwrote a cancellation": (case(f"{TAKEN} NoRoom@9 Cancelled@10 Held@11"), "Restore Cancelled"),
    "release overwrote one": (case(f"{TAKEN} OurHold@9 Cancelled@10 Retry@11 Pending@12"), "Restore Cancelled"),
    "second release hit a result": (case(f"{TAKEN} Running@5 Completed@6 Retry@7 Pending@8"), "Restore Completed"),
    "or a running flow": (case(f"{TAKEN} Running@5 Retry@7 Pending@8", live("RUNNING")), "Restore Running"),
    "restored only once": (case(f"{TAKEN} Cancelled@10 OurHold@11 Cancelled@12 AwaitingRetry@13"), None),
}


@pytest.mark.parametrize(("given", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_verdict(given, expected):
    assert told(given.verdict()) == expected


STOPS = {
    "one task": (case(TAKEN, live("PROVISIONING")), []),
    "the younger of two": (case(TAKEN, live("PENDING", 9), live("PENDING", 3)), ["PENDING@9"]),
    "the one that is behind": (case(TAKEN, live("PROVISIONING", 3), live("RUNNING", 9)), ["PROVISIONING@3"]),
    "two still pulling code": (case(TAKEN, live("RUNNING", 3), live("RUNNING", 9)), ["RUNNING@9"]),
    "never one that may run the flow": (case(f"{TAKEN} Running@20", live("RUNNING", 3), live("RUNNING", 9)), []),
    "one that came up long after": (
        case(f"{TAKEN} Running@20", live("RUNNING", 3), live("RUNNING", 40)),
        ["RUNNING@40"],
    ),
    "that of a revived child": (
        case(f"{TAKEN} NoRoom@9 Held@10 Retry@30 Pending@31", live("PENDING", 32), **CHILD),
        ["PENDING@32"],
    ),
    "after the flow has completed": (case(f"{TAKEN} Running@5 Completed@6", live("PENDING", 9)), ["PENDING@9"]),
    "what a second release started": (
        case(f"{TAKEN} Running@5 Retry@7 Pending@8", live("RUNNING"), live("PENDING", 9)),
        ["PENDING@9"],
    ),
    "also once the state is put back": (
        case(f"{TAKEN} Running@5 Retry@7 Pending@8 Running@9", live("RUNNING"), live("PENDING", 10)),
        ["PENDING@10"],
    ),
    "not while it shuts down": (case(f"{TAKEN} Running@5 Completed@6", live("RUNNING")), []),
    "a resumed run's task is no spare": (
        case(f"{TAKEN} Running@9 Suspended@20 Scheduled@21 Pending@22", live("RUNNING"), live("PENDING", 23)),
        [],
    ),
    "the only task of a run that the worker gave up": (case(f"{TAKEN} NoRoom@9 Held@10", live("PENDING")), []),
}


@pytest.mark.parametrize(("given", "expected"), STOPS.values(), ids=STOPS)
def test_spare_tasks(given, expected):
    assert [(task.arn, reason) for task, reason in given.tasks_to_stop()] == [(arn, NOT_NEEDED) for arn in expected]


def test_only_a_start_can_time_out():
    assert [reason for _, reason in case(TAKEN, live("RUNNING"), now=2800).tasks_to_stop()] == [TOO_SLOW]
    assert case(f"{TAKEN} Running@9", live("RUNNING"), now=99_000).tasks_to_stop() == []


def test_task_names_its_run_even_after_stop_task_has_deleted_its_tags():
    overrides = {"containerOverrides": [{"environment": [{"name": "PREFECT__FLOW_RUN_ID", "value": "the-run"}]}]}
    assert Task({"tags": [], "overrides": overrides}).run_id == "the-run"
