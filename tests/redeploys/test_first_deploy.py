"""A first deploy as AWS can make it: interrupted, in a new account, and with no instance to be had. In order."""

import re

import pytest

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.processes import wait_for
from sandbox.project import Project
from tests.helpers import addresses, cli, repository_of

pytestmark = pytest.mark.sandbox

NAME, SUFFIX = "first-etl", "-first"
STANDARD, CPU_HEAVY = f"standard{SUFFIX}", f"cpu-heavy{SUFFIX}"
CANNOT_EXIST_TWICE = {"aws_nat_gateway", "aws_vpc_endpoint"}


@pytest.fixture(scope="module")
def project(sandbox):
    project = Project(sandbox, name="first", stack="first", app="tests.apps.production")
    project.environment.update(NAME_SUFFIX=SUFFIX, AWS_SDK_UA_APP_ID=NAME)
    return project


def instances(project):
    return [(each["type"], instance) for each in project.state()["resources"] for instance in each["instances"]]


def hosts(sandbox):
    ecs = sandbox.aws("ecs")
    arns = ecs.list_container_instances(cluster=NAME)["containerInstanceArns"]
    return arns and ecs.describe_container_instances(cluster=NAME, containerInstances=arns)["containerInstances"]


def state_of_a_run(sandbox, pool):
    with sandbox.prefect() as client:
        deployment = runs.create_deployment(client, pool, pool, image=f"{repository_of(NAME)}:{STAND_IN_TAG}")
        (run,) = runs.wait_until_final(client, runs.submit(client, deployment))
        return run.state_name


def test_interrupted_deploy_leaves_an_endpoint_and_a_nat_gateway_tainted(project, sandbox):
    sandbox.set_faults(NAME, gateways_stay_pending=True, launches_fail=True)
    awaited = [r"aws_nat_gateway\..*Still creating", r"aws_vpc_endpoint\.\S*endpoint-(?!s3).*Still creating"]
    just_begun, interrupted = set(), []

    def interrupt_once_both_are_pending(line):
        awaited[:] = [pattern for pattern in awaited if not re.search(pattern, line)]
        for address, step in re.findall(r"(aws_\w+\.[\w-]+).*?: (Creating|Still creating|Creation complete)", line):
            (just_begun.add if step == "Creating" else just_begun.discard)(address)
        # Terraform records nothing of a create whose request it cuts off.
        if "Still creating" in line and not (awaited or just_begun or interrupted):
            interrupted.append(line)
            project.interrupt()

    assert not project.deploy(interrupt_once_both_are_pending).succeeded
    assert {type for type, each in instances(project) if each.get("status") == "tainted"} >= CANNOT_EXIST_TWICE


@pytest.mark.after("test_interrupted_deploy_leaves_an_endpoint_and_a_nat_gateway_tainted")
def test_next_deploy_makes_every_pool_though_no_instance_launches(project, sandbox):
    sandbox.set_faults(NAME, launches_fail=True)
    project.deploy().require_success()
    assert [type for type, each in instances(project) if each.get("status") or each.get("create_before_destroy")] == []
    sandbox.push(repository_of(NAME), STAND_IN_TAG)
    assert state_of_a_run(sandbox, STANDARD) == "Completed"
    assert "host.launch-failed" in cli(project, "doctor", NAME, "--json").stdout


@pytest.mark.after("test_next_deploy_makes_every_pool_though_no_instance_launches")
def test_warm_host_joins_its_provider_and_the_plan_is_empty(project, sandbox):
    sandbox.set_faults(NAME)
    (host,) = wait_for("the warm host", lambda: hosts(sandbox))
    assert host["capacityProviderName"].startswith(f"hosts-{NAME}-")
    assert state_of_a_run(sandbox, CPU_HEAVY) == "Completed"
    assert addresses(project.plan()) == {}


@pytest.fixture(scope="module")
def new_account(sandbox):
    return Project(sandbox, name="new-account", stack="new-account", app="tests.apps.one_pool")


def test_new_accounts_deploy_waits_for_the_service_linked_role(sandbox, new_account):
    sandbox.set_faults("new-account", service_role_seconds=60)
    new_account.deploy().require_success()
    (cluster,) = sandbox.aws("ecs").describe_clusters(clusters=["new-account"])["clusters"]
    assert sorted(cluster["capacityProviders"]) == ["FARGATE", "FARGATE_SPOT"]


@pytest.mark.after("test_new_accounts_deploy_waits_for_the_service_linked_role")
def test_deploy_straight_after_a_destroy_takes_over_the_log_group_that_ecs_made_again(sandbox, new_account):
    def retentions():
        found = sandbox.aws("logs").describe_log_groups(logGroupNamePrefix="/aws/ecs/containerinsights/new-account/")
        return [each["retentionInDays"] for each in found["logGroups"]]

    sandbox.set_faults("new-account", insights_write_late=True)
    assert cli(new_account, "allow-removal", "new-account", "--delete-data").returncode == 0
    new_account.destroy().require_success()
    assert retentions() == [1]
    assert "log-group.left-over" in cli(new_account, "doctor", "--outdir", new_account.folder / "cdktf.out").stdout
    new_account.deploy().require_success()
    assert retentions() == [365]


@pytest.mark.after("test_deploy_straight_after_a_destroy_takes_over_the_log_group_that_ecs_made_again")
def test_log_group_of_a_live_cluster_is_not_taken_over(sandbox):
    namesake = Project(sandbox, name="namesake", stack="new-account", app="tests.apps.one_pool")
    assert [each["address"] for each in namesake.plan() if "importing" in each["change"]] == []
