"""A small search, as `make simulate` does at length."""

import json

import pytest

from simulation.guards import GUARDS, without
from simulation.play import play
from simulation.replay import disagreements
from simulation.schedule import Schedule
from simulation.search import search


@pytest.fixture(scope="module")
def searched():
    return search(300, seed="1")


def test_no_schedule_breaks_the_promise(searched):
    assert searched.failure is None, f"python -m simulation play '{searched.failure.as_json()}'"
    assert len(searched.played) == 300


def test_schedules_reach_the_hard_cases(searched):
    assert set().union(*searched.played.values()) >= {
        "a claim refused",
        "a child",
        "a late or repeated action",
        "a lease lost in a restart",
        "a person's cancel",
        "a person's resume",
        "a person's retry",
        "a rerun with more memory",
        "a run on the fallback",
        "a run waited for room",
        "a subflow's child",
        "a task not yet visible",
        "an @ecs flow",
        "controller-doubled",
        "launches-fail",
        "prefect-away",
        "state Unattended",
        "state TaskStopped",
        "the controller dies",
        "the controller stalls",
    }


def test_schedule_plays_the_same_from_its_json(searched):
    busiest = max(searched.played, key=lambda schedule: len(searched.played[schedule]))
    assert play(Schedule.parse(busiest.as_json())).trace == play(busiest).trace


def test_prefects_own_rules_agree_with_the_model_and_not_with_a_wrong_one(searched):
    on_default = (schedule for schedule in searched.played if not schedule.has_newest_server)
    busiest = sorted(on_default, key=lambda schedule: len(searched.played[schedule]))[-2:]
    pause = Schedule.parse('{"runs": [{"code": "pauses", "is_limited": true, "resumed_after": 400}]}')
    family = Schedule.parse('{"runs": [{"code": "subflow"}, {"is_child": true}]}')
    recordings = [play(schedule, record=True).exchanges for schedule in (*busiest, family, pause)]
    good_day = play(Schedule.parse('{"runs": [{}]}'), record=True).exchanges
    miscounted = [exchange.replace('"run_count": 1', '"run_count": 2') for exchange in good_day]
    *answers, wrong = disagreements([*recordings, miscounted])
    assert answers == [None] * 4
    assert "run_count the model has 2, Prefect 1" in wrong


@pytest.mark.parametrize(
    "run",
    [
        {"acts": [{"action": "cancel", "cue": "write"}], "stalls": [{"before": "read", "nth": 3, "seconds": 70}]},
        {"acts": [{"action": "resume", "cue": "write", "nth": 1}], "stalls": [{"seconds": 70}]},
        {"acts": [{"action": "resume"}], "submissions": ["refused"]},
    ],
)
def test_person_the_controller_and_a_slow_caller_may_all_write_to_an_ecs_run_at_once(run):
    slow = {"is_bundle": True, "upload_seconds": 600}
    assert play(Schedule.parse(json.dumps({"runs": [slow | run]}))).violations == []


def test_late_hold_between_an_ecs_flows_own_retries_gives_it_no_extra_one():
    run = {"is_bundle": True, "code": "raises", "retries": 1, "work_seconds": 150, "submissions": ["refused"]}
    outcome = play(Schedule.parse(json.dumps({"runs": [run | {"stalls": [{"seconds": 470}]}]})))
    states = [text.split()[3] for _, text in outcome.trace if text.startswith("run 0 is")]
    assert (states[-4:], outcome.violations) == (["AwaitingRetry,", "AwaitingCapacity,", "Running,", "Failed,"], [])


def test_search_finds_that_the_claim_is_missing():
    failure = search(300, seed="tests", guard="claim", shrink=False).failure
    assert failure
    assert not play(failure).violations


# What the search found without each guard, shrunk.
FOUND = {
    "claim": {
        "runs": [{"submissions": ["refused"]}],
        "windows": [{"trouble": "controller-dead", "seconds": 900}],
        "automation_lags": [[1], [1, 40]],
    },
    "one-winner": {"runs": [{"submissions": ["reply-lost"]}]},
    "holder-stopped": {
        "runs": [
            {
                "due": 330,
                "submissions": ["refused"],
                "tasks": [
                    {
                        "load_seconds": 320,
                        "invisible_seconds": 300,
                        "stop": {"phase": "running", "cause": "process-killed"},
                    }
                ],
            }
        ],
        "windows": [{"trouble": "controller-dead", "seconds": 900}],
        "automation_lags": [[700]],
    },
    "never-ran": {
        "runs": [{"work_seconds": 150, "tasks": [{"stop": {"phase": "loading", "cause": "spot", "after": 100}}]}]
    },
    "key-on-grant": {
        "runs": [
            {
                "due": 330,
                "submissions": ["refused", "reply-lost-then-refused"],
                "tasks": [{"start_seconds": 330}],
                "acts": [{"action": "resume", "nth": 7, "after": 31}],
                "stalls": [{"before": "read", "dies": True}, {"nth": 3, "seconds": 500}],
            }
        ],
        "automation_lags": [[700]],
    },
    "clear-resuming": {"runs": [{"code": "raises", "submissions": ["refused"]}]},
    "heed-cancellation": {
        "runs": [{"submissions": ["refused"], "acts": [{"action": "cancel", "nth": 3, "after": 1}]}],
        "windows": [{"trouble": "controller-dead", "seconds": 1500}],
        "automation_lags": [[1], [1, 40]],
    },
    "restore": {
        "runs": [{"submissions": ["refused"], "tasks": [{}, {"stop": {"phase": "starting", "cause": "spot"}}]}],
        "windows": [{"trouble": "controller-dead", "seconds": 1500}],
        "automation_lags": [[700, 250]],
    },
    "room": {"runs": [{"is_large": True, "work_seconds": 150}] * 2, "max_vcpus": 3},
    "count-memory-reruns": {
        "runs": [{"tasks": [{"stop": {"phase": "running", "cause": "out-of-memory"}}] * 2}],
        "max_vcpus": 2,
        "memory_reruns": 1,
    },
    "leave-spot": {
        "runs": [{"tasks": [{"stop": {"phase": "loading", "cause": "spot"}}]}],
        "max_vcpus": 2,
        "fallback_runs": 1,
    },
    "outlast-outage": {
        "runs": [{"code": "subflow", "retries": 1, "work_seconds": 150}],
        "windows": [{"trouble": "prefect-away", "start": 160, "seconds": 1400}],
    },
    "one-child": {
        "runs": [{}, {"is_child": True}],
        "windows": [{"trouble": "prefect-replies-lost", "start": 45, "seconds": 90}],
    },
    "one-submission": {
        "runs": [{"is_bundle": True, "work_seconds": 400, "tasks": [{"start_seconds": 5, "load_seconds": 3}]}],
        "windows": [{"trouble": "prefect-replies-lost", "start": 1}],
        "seed": 1,
    },
    "keep-lease": {
        "runs": [{"is_limited": True, "work_seconds": 900}],
        "windows": [{"trouble": "prefect-restarts", "start": 230, "seconds": 90}],
    },
    "never-crash": {"runs": [{"waits_for_children": False}, {"is_child": True, "submissions": ["refused"]}]},
    "children-first": {
        "runs": [{"is_large": True}, {"is_child": True}, {"is_large": True, "due": 25}],
        "max_vcpus": 3,
    },
}


# These need the second tasks and the wrong states of Prefect's own worker.
for guard in ("claim", "one-winner", "holder-stopped", "key-on-grant", "heed-cancellation", "restore"):
    FOUND[guard]["has_stock_worker"] = True


def with_stock_worker(**schedule):
    return Schedule.parse(json.dumps(schedule | {"has_stock_worker": True}))


@pytest.mark.parametrize("guard", GUARDS)
def test_guard_is_needed(guard):
    schedule = Schedule.parse(json.dumps(FOUND[guard]))
    assert not play(schedule).violations
    with without(guard):
        assert GUARDS[guard].rule in [violation.rule for violation in play(schedule).violations]


OUT_OF_MEMORY, SPOT = ({"stop": {"phase": "running", "cause": cause}} for cause in ("out-of-memory", "spot"))
LONG_ABSENCE = [{"trouble": "controller-dead", "seconds": 4500}]
HOST_FAULTS = [{"stop": {"phase": "claiming", "cause": cause}} for cause in ("agent-lost", "host-lost")]
IGNORES_SIGTERM = {"phase": "starting", "cause": "out-of-memory", "ignores_sigterm": True}
ALL_COMPLETE = {
    "ECS has forgotten an interruption": {
        "runs": [{"tasks": [SPOT]}],
        "windows": LONG_ABSENCE,
        "rerun_interrupted": True,
    },
    "or a lack of memory": {
        "runs": [{"tasks": [OUT_OF_MEMORY]}],
        "windows": LONG_ABSENCE,
        "max_vcpus": 2,
        "memory_reruns": 1,
    },
    "a restart loses the lease of a child that is starting": {
        "runs": [{}, {"is_limited": True, "is_child": True, "tasks": [{"load_seconds": 100}]}],
        "windows": [{"trouble": "prefect-restarts", "start": 160}],
    },
    "Prefect returns when a flow that waits for it looks too slow": {
        "runs": [{"due": 330, "work_seconds": 150, "tasks": [{"start_seconds": 5, "stop": IGNORES_SIGTERM}]}],
        "windows": [{"trouble": "prefect-away", "start": 330, "seconds": 2700}],
    },
    "the controller dies with a new lease in its hand": {
        "runs": [
            {"work_seconds": 150, "is_limited": True, "stalls": [{"nth": 2, "seconds": 500}, {"nth": 4, "dies": True}]},
            {"work_seconds": 150},
            {"work_seconds": 150, "is_child": True},
        ],
        "windows": [{"trouble": "no-spot", "seconds": 200}],
        "max_vcpus": 4,
        "fallback_runs": 1,
    },
    "a dead host has the spare task of a flow that runs elsewhere": {
        "runs": [
            {"due": 100, "submissions": ["reply-lost-then-refused"], "stalls": [{"dies": True}]},
            {"tasks": [*HOST_FAULTS, {}], "acts": [{"action": "retry", "nth": 2, "after": 31}]},
            {"is_child": True},
        ],
        "windows": [{"trouble": "no-capacity"}],
        "pool_limit": 2,
        "is_on_hosts": True,
    },
}


@pytest.mark.parametrize("schedule", ALL_COMPLETE.values(), ids=ALL_COMPLETE)
def test_every_run_completes(schedule):
    outcome = play(Schedule.parse(json.dumps(schedule)))
    story = "\n".join(text for _, text in outcome.trace)
    assert [number for number in range(len(schedule["runs"])) if f"run {number} is Completed" not in story] == []
    assert not outcome.violations


def test_cancellation_stands_when_the_controller_overwrites_it_and_dies():
    run = {
        "submissions": ["refused"],
        "acts": [{"action": "cancel", "cue": "write"}],
        "stalls": [{"nth": 1, "dies": True}],
    }
    outcome = play(Schedule.parse(json.dumps({"runs": [run]})))
    assert {"the controller dies", "the controller wrote over a running or finished run"} <= set(outcome.covered)
    assert not outcome.violations


@pytest.mark.parametrize("waits", [{"code": "pauses"}, {"code": "raises-once", "retries": 1}])
def test_flow_that_waits_in_a_task_which_ecs_does_not_show_keeps_its_room(waits):
    large = waits | {"work_seconds": 150, "is_large": True, "tasks": [{"invisible_seconds": 300}]}
    outcome = play(Schedule.parse(json.dumps({"runs": [large, {"work_seconds": 150}], "max_vcpus": 2})))
    assert ("a run waited for room" in outcome.covered, outcome.violations) == (True, [])


def test_state_whose_reply_was_lost_does_not_undo_a_cancellation():
    runs = [{}, {}, {"code": "suspends", "acts": [{"action": "cancel", "nth": 3}]}]
    lossy = [{"trouble": "prefect-replies-lost", "seconds": 200}]
    outcome = play(Schedule.parse(json.dumps({"runs": runs, "windows": lossy})))
    assert ("a person's cancel" in outcome.covered, outcome.violations) == (True, [])


@pytest.mark.parametrize("has_stock_worker", [False, True])
def test_outage_that_the_controller_missed_spends_no_retry_of_a_run_that_a_person_resumes(has_stock_worker):
    interrupted = {"stop": {"phase": "starting", "cause": "spot"}}
    refused = {"submissions": ["refused"]}
    run = refused | {"tasks": [interrupted, interrupted, {}], "acts": [{"action": "resume", "nth": 3, "after": 1}]}
    windows = [{"trouble": "controller-dead", "seconds": 900}, {"trouble": "ecs-away", "seconds": 200}]
    schedule = {"runs": [refused, refused, run], "windows": windows, "retry_limit": 2}
    outcome = play(Schedule.parse(json.dumps(schedule | {"has_stock_worker": has_stock_worker})))
    assert any("run 2 is Completed" in text for _, text in outcome.trace)
    assert not outcome.violations


def test_holder_that_is_turned_away_does_not_hide_the_refusal():
    run = {"submissions": ["reply-lost-then-refused"], "tasks": [{"start_seconds": 100}]}
    schedule = {"runs": [run], "windows": [{"trouble": "prefect-replies-lost", "seconds": 200}]}
    story = "\n".join(text for _, text in play(with_stock_worker(**schedule)).trace)
    assert "task 1 may not start" in story
    assert "It waits, and spends no retry. [capacity.fargate]" in story


@pytest.mark.parametrize(
    "next_task", [{"tasks": [{}, {"invisible_seconds": 20}]}, {"submissions": ["well", "worker-dies"]}]
)
def test_task_of_a_cancelled_attempt_is_not_blamed_on_the_retry(next_task):
    run = {"acts": [{"action": "cancel", "after": 1}, {"action": "retry", "nth": 3}], "stalls": [{}], **next_task}
    outcome = play(Schedule.parse(json.dumps({"runs": [run]})))
    assert any("Stopped by Prefect worker" in text for _, text in outcome.trace)
    assert not outcome.violations


@pytest.mark.parametrize("windows", [[], [{"trouble": "controller-dead", "seconds": 900}]])
def test_subflow_ends_although_a_person_retries_its_parent_at_once(windows):
    run = {
        "code": "subflow",
        "work_seconds": 150,
        "tasks": [{"stop": {"phase": "starting", "cause": "process-killed", "after": 100}}, {}],
        "acts": [{"action": "retry", "nth": 3}],
    }
    outcome = play(Schedule.parse(json.dumps({"runs": [run], "windows": windows})))
    story = "\n".join(text for _, text in outcome.trace)
    assert ("subflow is Crashed" in story, "subflow is Completed" in story, outcome.violations) == (True, True, [])


def test_controller_that_was_held_up_looks_again_before_it_holds_a_run():
    run = {
        "work_seconds": 400,
        "is_limited": True,
        "acts": [{"action": "retry", "cue": "write"}],
        "stalls": [{"seconds": 200}],
    }
    short = {"windows": [{"trouble": "no-spot", "seconds": 200}], "max_vcpus": 4, "fallback_runs": 1}
    outcome = play(with_stock_worker(runs=[run], **short))
    assert {"the controller stalls", "a person's retry"} <= set(outcome.covered)
    assert "the controller wrote over a running or finished run" not in outcome.covered
    assert not outcome.violations


def test_rerun_with_more_memory_counts_although_the_controller_died_before_its_hold():
    run = {
        "submissions": ["reply-lost"],
        "tasks": [{"stop": {"phase": "running", "cause": "out-of-memory"}}] * 4,
        "stalls": [{"nth": 2, "dies": True}, {"nth": 3, "dies": True}],
    }
    outcome = play(Schedule.parse(json.dumps({"runs": [run], "max_vcpus": 3, "memory_reruns": 1})))
    assert (sum(text.endswith(": out-of-memory") for _, text in outcome.trace), outcome.violations) == (2, [])


def test_no_worker_takes_a_run_that_died_between_its_own_retries_before_it_is_held():
    run = {
        "code": "raises-once",
        "work_seconds": 2,
        "retries": 1,
        "is_limited": True,
        "tasks": [{"stop": {"phase": "loading", "cause": "host-lost", "after": 15, "ignores_sigterm": True}}],
        "stalls": [{"nth": 2, "seconds": 15}],
    }
    outcome = play(
        Schedule.parse(json.dumps({"runs": [run], "rerun_interrupted": True, "collision_strategy": "CANCEL_NEW"}))
    )
    assert "the controller stalls" in outcome.covered
    assert not outcome.violations


@pytest.mark.parametrize("has_newest_server", [False, True])
def test_failure_whose_reply_was_lost_keeps_its_retry(has_newest_server):
    lossy = [{"trouble": "prefect-replies-lost", "start": 45, "seconds": 400}]
    schedule = {
        "runs": [{"code": "raises-once", "retries": 1}],
        "windows": lossy,
        "has_newest_server": has_newest_server,
    }
    for seed in range(8):
        outcome = play(Schedule.parse(json.dumps(schedule | {"seed": seed})))
        assert ("run 0 is Completed, by task 1. " in [text for _, text in outcome.trace], outcome.violations) == (
            True,
            [],
        )


def test_subflow_ends_although_half_of_the_replies_are_lost_for_long():
    schedule = {
        "runs": [{"due": 330, "code": "subflow", "work_seconds": 400, "is_bundle": True, "is_in_second_pool": True}],
        "windows": [{"trouble": "prefect-replies-lost", "start": 45, "seconds": 2700}],
        "seed": 2,
    }
    assert play(Schedule.parse(json.dumps(schedule))).violations == []


@pytest.mark.parametrize("has_newest_server", [False, True])
def test_restored_pause_that_times_out_leaks_no_slot(has_newest_server):
    schedule = with_stock_worker(
        runs=[{"due": 330, "code": "pauses", "is_limited": True, "submissions": ["refused"]}],
        windows=[{"trouble": "controller-dead", "seconds": 900}],
        automation_lags=[[1, 250], [130], [1]],
        has_newest_server=has_newest_server,
        seed=197,
    )
    outcome = play(schedule)
    assert any("is Paused, by the controller" in text for _, text in outcome.trace)
    assert not outcome.violations


def test_cancellation_stands_when_a_late_hold_has_hidden_the_running_flow():
    run = {"work_seconds": 400, "acts": [{"action": "cancel", "nth": 6}], "stalls": [{"nth": 1, "seconds": 500}]}
    runs = [{"work_seconds": 150}, {"is_in_second_pool": True}, run]
    schedule = {"runs": runs, "windows": [{"trouble": "no-spot", "seconds": 200}], "max_vcpus": 2, "fallback_runs": 1}
    outcome = play(Schedule.parse(json.dumps(schedule | {"seed": 1})))
    assert any("its flow run is cancelled" in text for _, text in outcome.trace)
    assert not outcome.violations


def test_lease_that_a_wrong_state_dropped_between_a_flows_retries_is_released():
    run = {"code": "raises", "work_seconds": 150, "retries": 2, "is_limited": True}
    schedule = with_stock_worker(
        runs=[run | {"submissions": ["reply-lost-then-refused"], "tasks": [{"start_seconds": 700}]}],
        windows=[{"trouble": "controller-dead", "seconds": 430}],
        automation_lags=[[700], [1], [1]],
    )
    outcome = play(schedule)
    assert ("state AwaitingConcurrencySlot" in outcome.covered, outcome.violations) == (True, [])


def test_lease_that_no_state_names_lapses():
    schedule = ALL_COMPLETE["the controller dies with a new lease in its hand"]
    assert "a lapsed lease" in play(Schedule.parse(json.dumps(schedule))).covered
