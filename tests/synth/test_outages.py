"""Real flows in a pool's task, while Prefect is away or loses something. Most also run without our module."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cdktf_prefect_ecs.failures.classify import classify_early_exit
from cdktf_prefect_ecs.flow_task.outages import LONG_LEASE_VARIABLE, SECONDS_VARIABLE
from sandbox.local import ROOT
from sandbox.processes import wait_for
from sandbox.relay import Relay
from tests.synth import test_as_on_a_laptop as side_by_side

pytestmark = [pytest.mark.sandbox, pytest.mark.group("side-by-side")]

image, sides = side_by_side.image, side_by_side.sides
FLOWS = ROOT / "tests" / "flows" / "outages.py"
# With one retry, Prefect's client gives up after two seconds, and not after minutes.
OUTAGE_SECONDS, OURS = 8, {"PREFECT_CLIENT_MAX_RETRIES": "1"}
BARE = OURS | {SECONDS_VARIABLE: ""}


@pytest.fixture
def relay(sides):
    with Relay(sides.reach["PREFECT_API_URL"]) as started:
        yield started


@contextmanager
def at_work(sides, relay, folder, *runs_and_settings):
    """Yields once each flow is at its work, which ends when `folder / "go-on"` exists."""
    ledgers = [folder / str(run) for run, _ in runs_and_settings]
    shared = {"PREFECT_API_URL": relay.url, "UNTIL": str(folder / "go-on")}
    with ThreadPoolExecutor() as threads:
        for ledger, (run, settings) in zip(ledgers, runs_and_settings, strict=True):
            threads.submit(sides.in_a_task, run=run, LEDGER=str(ledger), **shared, **settings)
        try:
            wait_for("the flows to begin", lambda: all(each.exists() for each in ledgers))
            yield
        finally:
            (folder / "go-on").touch()


def outcome(sides, folder, run):
    return sides.client.read_flow_run(run).state_name, (folder / str(run)).read_text().split()


def new_child(sides, flow, **of_deployment):
    client, parent = sides.client, sides.client.read_flow_run(sides.new_run(flow, FLOWS, **of_deployment))
    link = {"flow_run_id": str(parent.id), "task_key": "call", "dynamic_key": "0"}
    link = client.request("POST", "/task_runs/", json=link).json()["id"]
    return client.create_flow_run_from_deployment(parent.deployment_id, parent_task_run_id=link).id


def slots_of(sides, run):
    deployment = sides.client.read_deployment(sides.client.read_flow_run(run).deployment_id)
    return deployment.global_concurrency_limit.active_slots


def test_work_is_done_once_through_an_outage(sides, relay, tmp_path):
    plain, subflow, bare = (sides.new_run(flow, FLOWS) for flow in ("plain", "in_a_subflow", "in_a_subflow"))
    with at_work(sides, relay, tmp_path, (plain, OURS), (subflow, OURS), (bare, BARE)):
        relay.stop()
        (tmp_path / "go-on").touch()
        time.sleep(OUTAGE_SECONDS)
        relay.start()
    is_well = [outcome(sides, tmp_path, run) == ("Completed", ["work"]) for run in (plain, subflow, bare)]
    assert is_well == [True, True, False]


def test_work_is_done_once_while_one_of_three_replicas_fails_every_call(sides, relay, tmp_path):
    run = sides.new_run("in_a_subflow", FLOWS)
    with at_work(sides, relay, tmp_path, (run, {"PREFECT_CLIENT_MAX_RETRIES": "0"})):
        relay.break_one_of_three_replicas()
    assert outcome(sides, tmp_path, run) == ("Completed", ["work"]), sides.last_log


@pytest.mark.parametrize("fault", ["outage", "lost lease"])
def test_flow_with_a_deployments_slot_is_not_stopped(sides, relay, tmp_path, fault):
    ours, bare = (sides.new_run(flow, FLOWS, concurrency_limit=1) for flow in ("plain", "in_a_subflow"))
    hasty = {"PREFECT_CLIENT_MAX_RETRIES": "0"}
    with at_work(sides, relay, tmp_path, (ours, OURS | hasty), (bare, BARE | hasty)):
        if fault == "outage":
            relay.stop()
            time.sleep(2 * OUTAGE_SECONDS)
            relay.start()
            assert slots_of(sides, ours) == 1
        else:
            for run in (ours, bare):
                lease = sides.client.read_flow_run(run).state.state_details.deployment_concurrency_lease_id
                sides.client.release_concurrency_slots_with_lease(lease)
            time.sleep(2 * OUTAGE_SECONDS)
    assert (outcome(sides, tmp_path, ours), slots_of(sides, ours)) == (("Completed", ["work"]), 0)
    assert outcome(sides, tmp_path, bare)[0] != "Completed"


@pytest.mark.parametrize(("settings", "children"), [(OURS, 1), (BARE, 2)], ids=["ours", "bare"])
def test_child_is_made_once_although_its_reply_is_lost(sides, relay, settings, children):
    client, parent = sides.client, sides.new_run("parent", FLOWS)
    child = client.create_deployment(client.create_flow_from_name("child"), str(parent))
    relay.time_out.append(b"/create_flow_run")
    sides.in_a_task(run=parent, PREFECT_API_URL=relay.url, CHILD=str(child), **settings)
    assert (client.read_flow_run(parent).state_name, relay.time_out) == ("Completed", []), sides.last_log
    assert sum(run.deployment_id == child for run in client.read_flow_runs()) == children


def test_states_whose_replies_are_lost_are_recorded_once(sides, relay):
    run = sides.new_run("answer")
    relay.time_out += [b'"type":"RUNNING"', b'"type":"COMPLETED"']
    sides.in_a_task(run=run, PREFECT_API_URL=relay.url, PREFECT_CLIENT_MAX_RETRIES="0")
    names = [state.name for state in sides.client.read_flow_run_states(run)]
    assert (relay.time_out, names.count("Running"), names.count("Completed")) == ([], 1, 1), sides.last_log
    assert "Finished in state Completed" in sides.last_log


@pytest.mark.parametrize(("settings", "state"), [(OURS, "Completed"), (BARE, "Failed")], ids=["ours", "bare"])
def test_failure_whose_reply_is_lost_keeps_its_retry(sides, relay, settings, state):
    run = sides.new_run("fails_once", FLOWS)
    relay.time_out.append(b'"type":"FAILED"')
    retried = {"PREFECT_API_URL": relay.url, "PREFECT_CLIENT_RETRY_EXTRA_CODES": "504"}
    sides.in_a_task(run=run, **retried | settings)
    assert (sides.client.read_flow_run(run).state_name, relay.time_out) == (state, []), sides.last_log


@pytest.mark.parametrize(("settings", "looks_ended"), [(OURS, False), (BARE, True)], ids=["ours", "bare"])
def test_child_whose_code_cannot_be_loaded_is_left_to_the_controller(sides, settings, looks_ended):
    child = new_child(sides, "missing")
    sides.in_a_task(run=child, **settings)
    assert sides.client.read_flow_run(child).state.is_final() == looks_ended, sides.last_log


@pytest.mark.parametrize(("settings", "state"), [(OURS, "Pending"), (BARE, "Cancelled")], ids=["ours", "bare"])
def test_child_whose_lease_was_lost_before_it_began_is_left_to_the_controller(sides, settings, state):
    child = new_child(sides, "plain", concurrency_limit=1)
    log = sides.in_a_task(run=child, LOSES_LEASE="1", **settings | {LONG_LEASE_VARIABLE: "true"}) + sides.last_log
    assert sides.client.read_flow_run(child).state_name == state, log
    assert settings == BARE or classify_early_exit(log.splitlines()).cause.id == "start.slot-lost", log
