"""The model does what AWS's and Prefect's documents say, so that the drills can rest on it."""

import time

import pytest
from prefect.states import Cancelling

from sandbox.drills.drill import open_trial
from sandbox.drills.plan import EC2, FARGATE, NAME
from sandbox.drills.setups import EXPERT, OURS
from sandbox.processes import wait_for
from tests.drills.groups import on_ec2, on_fargate_defences

pytestmark = [pytest.mark.sandbox, on_fargate_defences]


def described(installation, task):
    return installation.ecs.describe_tasks(cluster=NAME, tasks=[task["taskArn"]])["tasks"][0]


def state_names(trial, run):
    return [state.name for state in trial.client.read_flow_run_states(run)]


def test_stand_in_runs_its_command_and_then_acts_as_the_engine(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        behaviours = [
            trial.deployment(1),
            trial.deployment(1, env={"STAND_IN_FAILS": "1"}),
            trial.deployment(60),
            trial.deployment(1, command="true"),
        ]
        passes, fails, cancelled, other = trial.submit(*((deployment, 1) for deployment in behaviours))
        wait_for("the long flow to begin", lambda: trial.steps("began")[cancelled])
        trial.client.set_flow_run_state(cancelled, Cancelling())
        ends = {passes: "Completed", fails: "Failed", cancelled: "Cancelled"}
        wait_for("the runs to end", lambda: all(state_names(trial, run)[-1] == end for run, end in ends.items()))
        assert trial.steps("finished") == {passes: 1, fails: 1}
        assert "Running" not in state_names(trial, other)
        heartbeats = {"event": {"name": ["prefect.flow-run.heartbeat"]}}
        heartbeats["resource"] = {"id": [f"prefect.flow-run.{passes}"]}
        wait_for(
            "a heartbeat",
            lambda: trial.client.request("POST", "/events/filter", json={"filter": heartbeats}).json()["total"],
        )


def test_new_task_is_invisible_and_a_stopping_one_is_not_listed(installation):
    with open_trial(installation, OURS, FARGATE) as trial:
        installation.set_faults(invisible_seconds=30)
        trial.submit((trial.deployment(60), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        assert installation.flow_tasks() == []
        installation.set_faults()
        (task,) = installation.flow_tasks()
        installation.ecs.stop_task(cluster=NAME, task=task["taskArn"])
        assert installation.flow_tasks() == []
        wait_for(
            "DEPROVISIONING", lambda: described(installation, task)["lastStatus"] == "DEPROVISIONING", interval=0.05
        )
        wait_for("STOPPED", lambda: described(installation, task)["lastStatus"] == "STOPPED")


@on_ec2
def test_forced_deregistration_calls_a_task_stopped_while_its_flow_goes_on(installation, tmp_path):
    may_finish = tmp_path / "may-finish"
    with open_trial(installation, OURS, EC2) as trial:
        trial.submit((trial.deployment(0, env={"UNTIL": str(may_finish)}), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        (task,) = trial.tasks("RUNNING", 1)
        installation.ecs.deregister_container_instance(
            cluster=NAME, containerInstance=task["containerInstanceArn"], force=True
        )
        assert (described(installation, task)["lastStatus"], trial.steps("finished")) == ("STOPPED", {})
        may_finish.touch()
        wait_for("the flow to finish", lambda: trial.steps("finished"))


@on_ec2
def test_dead_host_leaves_its_task_running_and_fails_its_status_check(installation, tmp_path):
    may_finish = tmp_path / "may-finish"
    with open_trial(installation, OURS, EC2) as trial, installation.suspended():
        trial.submit((trial.deployment(0, env={"UNTIL": str(may_finish)}), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        (task,) = trial.tasks("RUNNING", 1)
        installation.sandbox.control("host", host=task["containerInstanceArn"], condition="dead")
        may_finish.touch()
        # A flow that was still alive would finish in this time.
        time.sleep(3)
        assert (described(installation, task)["lastStatus"], trial.steps("finished")) == ("RUNNING", {})
        hosts = installation.ecs.describe_container_instances(
            cluster=NAME, containerInstances=[task["containerInstanceArn"]]
        )
        (host,) = hosts["containerInstances"]
        found = installation.sandbox.aws("ec2").describe_instance_status(InstanceIds=[host["ec2InstanceId"]])
        assert (host["agentConnected"], found["InstanceStatuses"][0]["InstanceStatus"]["Status"]) == (False, "impaired")


def test_stock_observer_hears_of_its_own_tasks_and_no_others(installation):
    with open_trial(installation, EXPERT, FARGATE) as expert, open_trial(installation, OURS, FARGATE) as trial:
        (ours,) = trial.submit((trial.deployment(1), 1))
        trial.interrupt_before_start(1)
        (theirs,) = expert.submit((expert.deployment(1), 1))
        expert.interrupt_before_start(1)
        wait_for("the stock pool's run to crash", lambda: "Crashed" in state_names(expert, theirs))
        wait_for("our run to complete", lambda: trial.count("COMPLETED"))
        assert "Crashed" not in state_names(trial, ours)
