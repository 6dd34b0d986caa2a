"""Recovery rules that no drill reaches, with the real server, worker and controller."""

import json
import time

import pytest
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolUpdate
from prefect.events.schemas.automations import AutomationCore
from prefect.states import Cancelled, Cancelling, Scheduled

from sandbox.drills import stored
from sandbox.drills.drill import finish, open_trial
from sandbox.drills.plan import EC2, FARGATE, NAME, PARENTS, SPOT, TIMINGS
from sandbox.drills.setups import OURS
from sandbox.drills.workers import wait_for_worker_to_read_template
from sandbox.processes import free_port, wait_for, wait_for_more
from tests.drills.groups import on_all_pools, on_ec2, on_fargate_recovery
from tests.helpers import request_for

pytestmark = [pytest.mark.sandbox, on_fargate_recovery]


def wait_for_state(trial, run, name):
    def reached():
        state = trial.client.read_flow_run(run).state
        return state if state.name == name else None

    return wait_for(f"the run to be {name}", reached, seconds=90)


def wait_for_heartbeat(trial, run):
    wanted = {"event": {"name": ["prefect.flow-run.heartbeat"]}, "resource": {"id": [f"prefect.flow-run.{run}"]}}
    wait_for(
        "a heartbeat", lambda: trial.client.request("POST", "/events/filter", json={"filter": wanted}).json()["total"]
    )


def interrupt(trial, status, count=1):
    for task in trial.tasks(status, count):
        trial.interrupt(task)


def test_code_pull_that_fails_on_the_network_is_retried(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        deployment = trial.deployment(0, real=True)
        working = trial.client.read_deployment(deployment).pull_steps
        clone = {"prefect.deployments.steps.git_clone": {"repository": f"http://127.0.0.1:{free_port()}/flows.git"}}
        trial.client.update_deployment(deployment, DeploymentUpdate(pull_steps=[clone]))
        (run,) = trial.submit((deployment, 1))
        assert "Retry 1 of 5 follows. [network.unreachable]" in wait_for_state(trial, run, "AwaitingRestart").message
        trial.client.update_deployment(deployment, DeploymentUpdate(pull_steps=working))
        wait_for_state(trial, run, "Completed")


def test_worker_starts_no_run_from_an_edited_template(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        client = trial.client
        # The lock stops a sweep that began before the suspension from restoring the template.
        with installation.suspended(), stored.locked(installation, FARGATE):
            pool = client.read_work_pool(FARGATE)
            pool.base_job_template["job_configuration"]["task_definition"]["volumes"] = [{"name": "root", "host": {}}]
            client.update_work_pool(FARGATE, WorkPoolUpdate(base_job_template=pool.base_job_template))
            wait_for_worker_to_read_template(client, FARGATE)
            (run,) = trial.submit((trial.deployment(0), 1))
            # The second poll is sure to bring the run, and the worker decides on it before the third.
            wait_for_more(3, "polls", lambda: client.read_work_queue(pool.default_queue_id).last_polled)
            assert all(state.is_scheduled() for state in trial.history(run))
        wait_for_state(trial, run, "Completed")
        name = request_for(installation.sandbox, run)["taskDefinition"]
        assert not installation.ecs.describe_task_definition(taskDefinition=name)["taskDefinition"].get("volumes")


@on_ec2
def test_run_that_the_zombie_automation_crashed_on_a_dead_host_ends_with_its_cause(installation):
    with open_trial(installation, OURS, EC2) as trial:
        with installation.suspended():
            (run,) = trial.submit((trial.deployment(600), 1))
            heartbeat = "prefect.flow-run.heartbeat"
            trigger = {"type": "event", "posture": "Proactive", "after": [heartbeat], "expect": ["prefect.flow-run.*"]}
            trigger |= {"match": {"prefect.resource.id": f"prefect.flow-run.{run}"}, "within": 10}
            # As Prefect's documentation words it.
            crash = {"state": "CRASHED", "message": "Flow run marked as crashed due to missing heartbeats."}
            zombies = {
                "name": f"zombie {run}",
                "trigger": trigger,
                "actions": [{"type": "change-flow-run-state", **crash}],
            }
            automation = trial.client.create_automation(AutomationCore.model_validate(zombies))
            try:
                wait_for_heartbeat(trial, run)
                trial.set_host(trial.tasks("RUNNING", 1)[0]["containerInstanceArn"], "dead")
                wait_for_state(trial, run, "Crashed")
            finally:
                trial.client.delete_automation(automation)
        assert "[host.terminated]" in wait_for_state(trial, run, "TaskStopped").message
        assert [state.name for state in trial.history(run)][-3:] == ["Running", "Crashed", "TaskStopped"]


def test_cancelling_a_held_run_stands_and_strands_no_other(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        installation.set_faults(fargate_unavailable=True)
        cancelled, other = trial.submit((trial.deployment(1), 2))
        for run in (cancelled, other):
            wait_for_state(trial, run, "AwaitingCapacity")
        installation.set_faults()
        trial.client.set_flow_run_state(cancelled, Cancelling())
        wait_for_state(trial, other, "Completed")
        wait_for_state(trial, cancelled, "Cancelled")
        assert list(trial.steps("began")) == [other]


def test_held_run_that_a_person_resumes_runs_once(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        (run,) = trial.submit((trial.deployment(0, real=True, raises=True), 1))
        trial.interrupt_before_start(1)
        wait_for_state(trial, run, "AwaitingRestart")
        trial.client.resume_flow_run(run)
        wait_for_state(trial, run, "Failed")
        assert trial.steps("began") == {run: 1}


def test_start_that_an_efs_reset_fails_is_retried(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        installation.set_faults(efs_resets=1)
        (run,) = trial.submit((trial.deployment(0), 1))
        wait_for_state(trial, run, "Completed")
        assert trial.have_been([run], "InfrastructureRetry")


def test_run_whose_task_is_not_yet_visible_is_left_to_it(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        # ECS allows itself five minutes.
        installation.set_faults(invisible_seconds=30)
        (run,) = trial.submit((trial.deployment(35), 1))
        wait_for_state(trial, run, "Completed")
        assert not trial.have_been([run], "Crashed", "AwaitingRestart")


@pytest.mark.parametrize("seconds", [0, 12], ids=["after it completed", "while it runs"])
def test_release_that_prefect_repeats_does_not_run_the_flow_again(installation, seconds):
    with open_trial(installation, OURS, FARGATE) as trial:
        (run,) = trial.submit((trial.deployment(seconds), 1))
        wait_for_state(trial, run, "Running" if seconds else "Completed")
        trial.client.set_flow_run_state(run, Scheduled(name="InfrastructureRetry"))
        outcome = finish(trial, "repeated release")
        assert (outcome.earned, outcome.twice) == (1, 0)


def test_run_whose_lease_lapsed_while_it_started_is_retried(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        (run,) = trial.submit((trial.deployment(0), 1))
        trial.tasks("PENDING", 1)
        # Prefect's own words. Its shortest lease is a minute.
        lapsed = "Deployment concurrency slot lost during provisioning - no slots available to continue execution"
        trial.client.set_flow_run_state(run, Cancelled(message=lapsed))
        wait_for_state(trial, run, "Completed")


def test_started_flow_is_not_rerun_without_opting_in_and_its_stop_is_archived(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        (run,) = trial.submit((trial.deployment(60), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        interrupt(trial, "RUNNING")
        assert "[spot.interrupted]" in wait_for_state(trial, run, "TaskStopped").message
        assert [state.name for state in trial.client.read_flow_run_states(run)][-2:] == ["Crashed", "TaskStopped"]
        task = trial.client.read_flow_run(run).infrastructure_pid.partition("::")[2]
    pages = (
        installation.sandbox.aws("logs")
        .get_paginator("filter_log_events")
        .paginate(logGroupName=f"/aws/events/{NAME}-archive")
    )
    archived = [json.loads(event["message"])["detail"] for page in pages for event in page["events"]]
    assert [detail["stopCode"] for detail in archived if detail.get("taskArn") == task] == ["SpotInterruption"]


@on_all_pools
def test_real_flow_that_opted_in_is_rerun_without_ever_looking_final(installation):
    with open_trial(installation, OURS, SPOT) as trial:
        (run,) = trial.submit((trial.deployment(6, real=True), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        interrupt(trial, "RUNNING")
        wait_for_state(trial, run, "Completed")
        assert [state.name for state in trial.client.read_flow_run_states(run) if state.is_final()] == ["Completed"]
        assert (trial.steps("began")[run], trial.steps("finished")[run]) == (2, 1)


@on_ec2
def test_brief_disconnect_lowers_the_limit_and_spares_even_a_draining_host(installation):
    with open_trial(installation, OURS, EC2) as trial:
        (host,) = installation.hosts()

        def limit():
            return trial.client.read_work_pool(EC2).concurrency_limit

        installation.sandbox.control("agent", host=host, connected=False)
        lost_at = time.monotonic()
        wait_for("the limit to fall", lambda: limit() == 21)
        installation.sandbox.control("agent", host=host, connected=True)
        installation.ecs.update_container_instances_state(cluster=NAME, containerInstances=[host], status="DRAINING")
        wait_for("the limit to rise", lambda: limit() == 28)
        time.sleep(max(0, lost_at + TIMINGS.agent_grace_seconds + 2 - time.monotonic()))
        installation.sweep()
        assert installation.hosts() == [host]


@on_all_pools
def test_limit_follows_free_addresses_without_a_diff_in_the_plan(installation):
    with open_trial(installation, OURS, FARGATE):
        installation.set_faults(subnet_room=dict.fromkeys(installation.group()["VPCZoneIdentifier"].split(","), 10))
        assert {pool: figures["Limit"] for pool, figures in installation.sweep()["pools"].items()} == {
            EC2: 14,
            FARGATE: 6,
            SPOT: 6,
            PARENTS: 2,
        }
        assert installation.project.plan() == []
