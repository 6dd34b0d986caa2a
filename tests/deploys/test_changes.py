"""Changes to a deployed production stack: the reviews of their plans, then an update, a removed pool and destroy."""

import json
import re

import pytest
from prefect.exceptions import ObjectNotFound

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.project import Project
from tests.helpers import addresses, cli, edit, repository_of, resources, review

pytestmark = pytest.mark.sandbox

NAME, SUFFIX = "changes-etl", "-changes"
STANDARD, CPU_HEAVY = f"standard{SUFFIX}", f"cpu-heavy{SUFFIX}"
STAND_IN = f"{repository_of(NAME)}:{STAND_IN_TAG}"


@pytest.fixture(scope="module")
def project(sandbox):
    project = Project(sandbox, name="changes", stack="changes", app="tests.apps.production")
    project.environment["NAME_SUFFIX"] = SUFFIX
    project.deploy().require_success()
    sandbox.push(repository_of(NAME), STAND_IN_TAG)
    return project


@pytest.fixture
def client(sandbox):
    with sandbox.prefect() as connected:
        yield connected


def review_of(project, **edits):
    edit(project, **edits)
    try:
        return review(project, project.plan_json())
    finally:
        edit(project)


def test_review_of_a_new_instance_type_shows_capacity_and_kills_nothing(project):
    comment, codes = review_of(project, **{"cpu-heavy": {"capacity": {"instance_type": "m6i.4xlarge"}}})
    assert codes == [0, 0]
    assert "| Maximum capacity | 6 instances, for 18 runs | **6 instances, for 42 runs** |" in comment
    assert f"The hosts of `{CPU_HEAVY}` are renewed" in comment


def test_review_of_a_removed_pool_says_that_it_is_drained(project):
    comment, codes = review_of(project, remove=["cpu-heavy"])
    assert codes == [1, 1]
    assert re.search(rf"\*\*Destructive: removes pool `{CPU_HEAVY}`; destroys or replaces \d+ resources\.\*\*", comment)
    assert "If it has deployments" in comment
    assert "Running flows of" not in comment


def test_review_of_a_new_cidr_warns_that_flows_are_killed(project):
    comment, codes = review_of(project, cidr="10.1.0.0/16")
    assert codes == [1, 1]
    assert f"**Running flows of `{CPU_HEAVY}`, `{STANDARD}` can be killed:**" in comment
    assert "replace `aws_vpc.network_vpc_" in comment
    # The addresses and the rules are the same in the new VPC.
    for false_alarm in ("allow-listed", "### Access", "### Defences", "outside Terraform"):
        assert false_alarm not in comment


def test_raised_limit_is_reviewed_and_updated_in_place(project, client):
    before = client.read_work_pool(STANDARD)
    edit(project, standard={"concurrency_limit": 40})
    changes = project.plan()
    assert addresses(changes) == {
        f"aws_lambda_invocation.etl_pool-{STANDARD}_prefect": ["update"],
        f"terraform_data.etl_pool-{STANDARD}_figures": ["update"],
        f"terraform_data.etl_pool-{STANDARD}_declaration": ["update"],
    }
    comment, codes = review(project, project.last_plan)
    assert codes == [0, 0]
    assert "| Concurrency limit | 20 at once | **40 at once** |" in comment
    assert "| `concurrency_limit` | 20 | **40** |" in comment
    assert "Monthly cost: the same when idle, and +$" in comment
    assert "cpu-heavy" not in comment
    project.deploy().require_success()
    after = client.read_work_pool(STANDARD)
    assert (after.id, after.concurrency_limit) == (before.id, 40)


def test_smaller_task_is_a_risk_and_doctor_and_the_deploy_name_what_it_strands(project, sandbox, client):
    def named_by_doctor():
        options = ("--json", "--outdir", project.folder / "cdktf.out")
        printed = cli(project, "doctor", NAME, *options, PREFECT_API_AUTH_STRING=sandbox.auth_string or "").stdout
        return [each["rule"] for each in json.loads(printed)["results"] if "too-large" in each["message"]]

    assert project.outputs()["changes_etl_stranded_deployments"] == []
    large = runs.create_deployment(client, "too-large", STANDARD, image=STAND_IN, cpu=1024)
    edit(project, standard={"concurrency_limit": 40, "task": {"cpu": 512}})
    comment, codes = review(project, project.plan_json())
    assert (codes, "[`declaration.smaller-task`]" in comment) == ([0, 1], True)
    assert named_by_doctor() == ["deployment.stranded-by-deploy"]

    assert "sum-of-squares/too-large: pool" in project.deploy().require_success().output
    assert named_by_doctor() == ["deployment.invalid-variables"]
    client.delete_deployment(large)


def test_removed_pool_goes_with_its_hosts_and_leaves_the_other(project, sandbox, client):
    def groups():
        found = sandbox.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
        return [group for group in found if NAME in group["AutoScalingGroupName"]]

    used = runs.create_deployment(client, "before-removal", CPU_HEAVY, image=STAND_IN)
    assert [run.state_name for run in runs.wait_until_final(client, runs.submit(client, used))] == ["Completed"]
    client.delete_deployment(used)
    assert groups()
    edit(project, standard={"concurrency_limit": 40}, remove=["cpu-heavy"])
    project.deploy().require_success()

    with pytest.raises(ObjectNotFound):
        client.read_work_pool(CPU_HEAVY)
    assert groups() == []
    assert not any("ecs-agent" in name for name in resources(project, "aws_vpc_endpoint"))
    deployment = runs.create_deployment(client, "after-removal", STANDARD, image=STAND_IN)
    assert [run.state_name for run in runs.wait_until_final(client, runs.submit(client, deployment))] == ["Completed"]
    assert addresses(project.plan()) == {}


def test_destroy_leaves_nothing(project, sandbox, client):
    for deployment in client.read_deployments():
        if deployment.work_pool_name == STANDARD:
            client.delete_deployment(deployment.id)
    sandbox.aws("ecr").batch_delete_image(repositoryName=f"{NAME}/flows", imageIds=[{"imageTag": STAND_IN_TAG}])
    roles = {role["name"] for role in resources(project, "aws_iam_role").values()}
    log_groups = {group["name"] for group in resources(project, "aws_cloudwatch_log_group").values()}
    assert roles
    assert log_groups
    assert cli(project, "allow-removal", NAME, "--delete-data").returncode == 0
    project.destroy().require_success()

    assert project.state()["resources"] == []
    assert STANDARD not in [pool.name for pool in client.read_work_pools()]
    assert client.read_automations_by_name("Note ${crashes}" + SUFFIX) == []
    with pytest.raises(ObjectNotFound):
        client.read_concurrency_limit_by_tag(f"warehouse{SUFFIX}")
    roles_left = sandbox.aws("iam").get_paginator("list_roles").paginate().search("Roles[].RoleName")
    groups_left = sandbox.aws("logs").get_paginator("describe_log_groups").paginate().search("logGroups[].logGroupName")
    assert [name for name in roles_left if name in roles or NAME in name] == []
    assert [name for name in groups_left if name in log_groups or name.startswith(f"/prefect-ecs/{NAME}")] == []
