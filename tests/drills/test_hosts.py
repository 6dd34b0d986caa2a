"""Unfit hosts are replaced, by the deployed controller."""

import pytest

from sandbox.drills.drill import open_trial
from sandbox.drills.plan import EC2, NAME
from sandbox.drills.setups import OURS
from sandbox.processes import wait_for
from tests import iam, role_calls
from tests.drills.groups import on_all_pools, on_ec2
from tests.helpers import cli

pytestmark = [pytest.mark.sandbox, on_ec2]


def describe(installation, host):
    return installation.ecs.describe_container_instances(cluster=NAME, containerInstances=[host])["containerInstances"][
        0
    ]


def instance_state_once_deregistered(installation, host):
    wait_for("the host to go", lambda: host not in installation.hosts(), seconds=150, interval=0.1)
    found = installation.sandbox.aws("ec2").describe_instances(
        InstanceIds=[describe(installation, host)["ec2InstanceId"]]
    )
    return found["Reservations"][0]["Instances"][0]["State"]["Name"]


@on_all_pools
def test_dead_host_is_terminated_before_it_is_deregistered_and_its_run_ends(installation):
    with open_trial(installation, OURS, EC2) as trial, installation.sweeping():
        (host,), (run,) = installation.hosts(), trial.submit((trial.deployment(600), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        installation.sandbox.control("host", host=host, condition="dead")
        assert instance_state_once_deregistered(installation, host) == "terminated"
        wait_for("the run to end", lambda: trial.client.read_flow_run(run).state_name == "TaskStopped")
        assert "[host.terminated]" in trial.client.read_flow_run(run).state.message
    attempts = role_calls.attempts(installation.sandbox, NAME)
    assert {"autoscaling:CompleteLifecycleAction", "ec2:DescribeInstanceStatus"} <= {each.action for each in attempts}
    assert iam.not_allowed(iam.deployed_policies(installation.sandbox.aws("iam")), attempts) == []


@pytest.mark.parametrize(
    ("fault", "rule"), [("lose-provider", "host.without-provider"), ("fail-registration", "host.not-registered")]
)
def test_host_that_has_not_joined_is_found_by_doctor_and_replaced(installation, fault, rule):
    with open_trial(installation, OURS, EC2) as trial:
        (host,) = installation.hosts()
        with installation.suspended():
            installation.sandbox.control(fault, host=host)
            assert rule in cli(installation.project, "doctor", NAME, "--json").stdout
        with installation.sweeping():
            assert instance_state_once_deregistered(installation, host) == "terminated"
            trial.submit((trial.deployment(1), 1))
            wait_for("the run to complete", lambda: trial.count("COMPLETED") == 1)


@pytest.mark.parametrize(("condition", "failing_runs"), [("broken-docker", 0), ("full-disk", 3)])
def test_broken_host_is_drained_at_once_and_replaced_after_its_flow(installation, condition, failing_runs):
    with open_trial(installation, OURS, EC2) as trial, installation.sweeping():
        (host,), (run,) = installation.hosts(), trial.submit((trial.deployment(35), 1))
        wait_for("the flow to begin", lambda: trial.steps("began"))
        installation.sandbox.control("host", host=host, condition=condition)
        trial.submit((trial.deployment(1), failing_runs))
        wait_for("the host to drain", lambda: describe(installation, host)["status"] == "DRAINING")
        assert not trial.steps("finished")[run]
        assert instance_state_once_deregistered(installation, host) == "terminated"
        wait_for("the runs to complete", lambda: trial.count("COMPLETED") == 1 + failing_runs)
        assert set(trial.steps("began").values()) == {1}
