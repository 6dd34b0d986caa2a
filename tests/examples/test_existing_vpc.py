"""The existing-VPC example, in order: deploys that must fail, one that works, runs, the tools, and destroy."""

import json
from dataclasses import asdict, replace

import pytest
from prefect.exceptions import PrefectHTTPStatusError

from sandbox import runs
from sandbox.aws.backend import REGION, arn
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.processes import wait_for
from sandbox.project import Project
from tests import iam, role_calls
from tests.estate import create_estate
from tests.helpers import addresses, cli, container_of, files_holding, repository_of, request_for

pytestmark = pytest.mark.sandbox

NAME, NEIGHBOUR = "team-etl", "team-neighbour"
REPOSITORY = repository_of(NAME)
PASSWORD = "a warehouse's password"
RDS_SECRET, PARAMETER = "rds!db-0a1b2c3d", "/team/token"


@pytest.fixture(scope="module")
def sandbox(sandbox):
    sandbox.publish_upstream("public.ecr.aws", "docker/library/redis", "7.4")
    login = json.dumps({"username": "etl", "password": "from-rds"})
    sandbox.aws("secretsmanager").create_secret(Name=RDS_SECRET, SecretString=login)
    sandbox.aws("ssm").put_parameter(Name=PARAMETER, Value="from-ssm", Type="SecureString")
    return sandbox


@pytest.fixture(scope="module")
def estate(sandbox):
    return create_estate(sandbox)


def project_on(sandbox, estate):
    project = Project(sandbox, name="team", stack="team", app="tests.apps.existing_vpc")
    project.environment.update(ESTATE=json.dumps(asdict(estate)), TF_VAR_warehouse=PASSWORD)
    database = sandbox.aws("secretsmanager").describe_secret(SecretId=RDS_SECRET)["ARN"]
    secrets = {"DB_PASSWORD": f"{database}:password::", "TOKEN": arn("ssm", f"parameter{PARAMETER}")}
    project.environment["TEAM_SECRETS"] = json.dumps(secrets)
    return project


@pytest.fixture(scope="module")
def project(sandbox, estate):
    project = project_on(sandbox, estate)
    project.deploy().require_success()
    return project


@pytest.fixture(scope="module")
def image(project, sandbox):
    return sandbox.push(REPOSITORY, STAND_IN_TAG)


def providers(sandbox, estate):
    return sandbox.aws("ecs").describe_clusters(clusters=[estate.cluster_name])["clusters"][0]["capacityProviders"]


def set_providers(sandbox, estate, names):
    sandbox.aws("ecs").put_cluster_capacity_providers(
        cluster=estate.cluster_name, capacityProviders=names, defaultCapacityProviderStrategy=[]
    )


def refused_calls(sandbox, estate):
    roles = ("team-", *(each.rpartition("/")[2] for each in (estate.execution_role_arn, estate.reports_role_arn)))
    attempts = role_calls.attempts(sandbox, roles)
    assert attempts
    return iam.not_allowed(iam.deployed_policies(sandbox.aws("iam"), roles), attempts)


def test_wrong_subnet_log_group_and_role_stop_the_plan(sandbox, estate):
    stranger = create_estate(sandbox, prefix=28).subnet_ids[0]
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    role = sandbox.aws("iam").create_role(RoleName="other", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    wrong = replace(estate, subnet_ids=[stranger], log_group="/team", execution_role_arn=role["Role"]["Arn"])
    errors = project_on(sandbox, wrong).deploy().errors
    assert f"{stranger} is in another VPC" in errors
    assert "The subnets have 11 addresses, but 23 are needed at full load (pool standard: 10, workers: 6," in errors
    assert "There is no log group /team," in errors
    assert "role/other does not trust ecs-tasks.amazonaws.com" in errors
    assert [name for name in sandbox.aws("dynamodb").list_tables()["TableNames"] if name.startswith("team-")] == []


def test_cluster_that_lacks_a_provider_stops_the_deploy_before_the_pool_is_made(sandbox, estate):
    set_providers(sandbox, estate, ["FARGATE"])
    errors = project_on(sandbox, estate).deploy().errors
    assert providers(sandbox, estate) == ["FARGATE"]
    set_providers(sandbox, estate, ["FARGATE", estate.capacity_provider])
    assert f"lacks the capacity provider {estate.capacity_provider}" in errors
    with sandbox.prefect() as client:
        assert "batch" not in [pool.name for pool in client.read_work_pools()]


def test_second_plan_is_empty_and_the_house_rules_hold(project, estate):
    assert addresses(project.plan()) == {}
    made = [each for each in project.state()["resources"] if each["mode"] == "managed"]
    assert not {each["type"] for each in made} & {
        "aws_vpc",
        "aws_subnet",
        "aws_vpc_endpoint",
        "aws_route",
        "aws_ecs_cluster",
    }
    attributes = {f"{each['type']}.{each['name']}": each["instances"][0]["attributes"] for each in made}
    assert [name for name, each in attributes.items() if "tags_all" in each and "team" not in each["tags_all"]] == []
    roles = [each for name, each in attributes.items() if name.startswith("aws_iam_role.")]
    assert {(role["path"], role["permissions_boundary"]) for role in roles} == {("/data/", estate.boundary_arn)}


def test_real_worker_gives_a_run_all_that_the_pool_declares(project, sandbox, estate, image):
    with sandbox.prefect() as client:
        with pytest.raises(PrefectHTTPStatusError, match=r"422.*is not one of"):
            runs.create_deployment(client, "admin", "standard", task_role_arn="arn:aws:iam::000000000000:role/admin")
        deployment = runs.create_deployment(
            client, "own", "standard", image=image, task_role_arn=estate.reports_role_arn
        )
        (run,) = runs.wait_until_final(client, runs.submit(client, deployment))
    assert run.state_name == "Completed"
    request = request_for(sandbox, run.id)
    assert {"key": "team", "value": "data"} in request["tags"]
    assert set(request["networkConfiguration"]["awsvpcConfiguration"]["subnets"]) == set(estate.subnet_ids)
    (sent,) = [call for call in role_calls.calls(sandbox, NAME) if call["action"] == "ecs:RegisterTaskDefinition"]
    definition = sent["parameters"]
    flow, sidecar = definition["containerDefinitions"]
    assert (definition["taskRoleArn"], definition["ephemeralStorage"]) == (estate.reports_role_arn, {"sizeInGiB": 50})
    assert definition["volumes"][0]["efsVolumeConfiguration"]["fileSystemId"] == estate.file_system_id
    assert [secret["name"] for secret in flow["secrets"]] == ["WAREHOUSE_PASSWORD", "PREFECT_API_AUTH_STRING"]
    assert {"name": "WAREHOUSE_HOST", "value": "warehouse.internal"} in flow["environment"]
    assert sidecar["image"].endswith(f"/{NAME}/ecr-public/docker/library/redis:7.4")
    assert sidecar["essential"] is False
    assert refused_calls(sandbox, estate) == []
    assert files_holding(project.folder, PASSWORD) == files_holding(sandbox.folder / "logs", PASSWORD) == []


def test_runs_complete_on_the_teams_hosts_and_in_the_neighbours_pool(project, sandbox, estate, image):
    images = {
        "batch": image,
        "other": sandbox.push(repository_of(NEIGHBOUR), STAND_IN_TAG),
    }
    with sandbox.prefect() as client:
        ids = [
            runs.submit(client, runs.create_deployment(client, pool, pool, image=images[pool]))[0] for pool in images
        ]
        assert [run.state_name for run in runs.wait_until_final(client, ids)] == ["Completed"] * 2
    request = request_for(sandbox, ids[0])
    assert request["capacityProviderStrategy"][0]["capacityProvider"] == estate.capacity_provider
    assert container_of(sandbox, request)["logConfiguration"]["options"]["awslogs-group"] == estate.log_group
    assert any(call["role"] == estate.execution_role_arn.rpartition("/")[2] for call in role_calls.calls(sandbox))
    assert refused_calls(sandbox, estate) == []


@pytest.mark.after("test_runs_complete_on_the_teams_hosts_and_in_the_neighbours_pool")
def test_flow_gets_one_key_of_an_rds_secret_and_a_parameter(project, sandbox, estate, tmp_path):
    seen = tmp_path / "seen"
    command = f"sh -c 'echo $DB_PASSWORD $TOKEN > {seen}; prefect flow-run execute'"
    image = f"{repository_of(NEIGHBOUR)}:{STAND_IN_TAG}"
    with sandbox.prefect() as client:
        deployment = runs.create_deployment(client, "secrets", "other", image=image, command=command)
        (run,) = runs.wait_until_final(client, runs.submit(client, deployment))
    assert (run.state_name, seen.read_text()) == ("Completed", "from-rds from-ssm\n")
    assert refused_calls(sandbox, estate) == []


@pytest.mark.after("test_runs_complete_on_the_teams_hosts_and_in_the_neighbours_pool")
@pytest.mark.parametrize("role", ["batch-worker", "controller"])
def test_only_the_installations_own_flows_can_be_stopped(project, sandbox, estate, role):
    own = next(each for each in sandbox.run_task_requests() if f"/{NAME}/batch" in each["startedBy"])
    neighbours = next(each for each in sandbox.run_task_requests() if "neighbour" in each["startedBy"])
    attempts = [
        iam.Attempt(
            f"{NAME}-{role}-{REGION}",
            "ecs:StopTask",
            arn("ecs", f"task/{estate.cluster_name}/{index}"),
            {f"aws:ResourceTag/{tag['key']}": tag["value"] for tag in tags},
        )
        for index, tags in enumerate([own["tags"], neighbours["tags"], []])
    ]
    assert iam.not_allowed(iam.deployed_policies(sandbox.aws("iam"), NAME), attempts) == attempts[1:]


def test_failure_is_explained_and_kept_in_its_own_installations_archive(project, sandbox, estate):
    with sandbox.prefect() as client:
        deployment = runs.create_deployment(client, "broken", "batch", image=f"{REPOSITORY}:absent")
        (id,) = runs.submit(client, deployment)
        wait_for("the run to end", lambda: client.read_flow_run(id).state_name == "FailedToStart")
        client.delete_deployment(deployment)

    def archived(name):
        group = f"/aws/events/{name}-archive/{estate.cluster_name}"
        return [
            each
            for each in sandbox.aws("logs").filter_log_events(logGroupName=group)["events"]
            if str(id) in each["message"]
        ]

    wait_for("the archive", lambda: archived(NAME))
    assert archived(NEIGHBOUR) == []
    report = json.loads(cli(project, "diagnose", "--cluster", estate.cluster_name, "--json").stdout)
    assert "image.not-found" in [finding["cause"] for finding in report["findings"]]
    assert "no event archive" not in json.dumps(report)


def test_doctor_finds_both_installations_and_what_has_changed_about_the_hosts(project, sandbox, estate):
    def findings():
        results = json.loads(cli(project, "doctor", NAME, "--json").stdout)["results"]
        return [(each["status"], each["message"]) for each in results if each["check"] == "Capacity providers"]

    assert f"{NAME}, {NEIGHBOUR}" in cli(project, "doctor").stderr
    assert [status for status, _ in findings()] == ["ok"]
    ec2, scaling = sandbox.aws("ec2"), sandbox.aws("autoscaling")
    stray = ec2.create_subnet(VpcId=estate.vpc_id, CidrBlock="10.9.9.0/24", AvailabilityZone="eu-west-1c")["Subnet"]
    group = f"{estate.cluster_name}-group"
    scaling.update_auto_scaling_group(AutoScalingGroupName=group, MaxSize=1, VPCZoneIdentifier=stray["SubnetId"])
    settings = {"managedScaling": {"status": "DISABLED"}}
    sandbox.aws("ecs").update_capacity_provider(name=estate.capacity_provider, autoScalingGroupProvider=settings)
    expected = ["no managed scaling", "at most 1 instances", "launches in eu-west-1c"]
    for (status, message), part in zip(findings(), expected, strict=True):
        assert (status, part in message) == ("fault", True)


def test_destroy_leaves_the_team_what_was_theirs(project, sandbox, estate):
    for name in (NAME, NEIGHBOUR):
        sandbox.aws("ecr").delete_repository(repositoryName=f"{name}/flows", force=True)
    assert cli(project, "allow-removal", NAME, NEIGHBOUR, "--delete-data").returncode == 0
    project.destroy().require_success()
    assert providers(sandbox, estate) == ["FARGATE", estate.capacity_provider]
    assert sandbox.aws("logs").describe_log_groups(logGroupNamePrefix=estate.log_group)["logGroups"]
    assert (
        sandbox.aws("iam").list_role_policies(RoleName=estate.execution_role_arn.rpartition("/")[2])["PolicyNames"]
        == []
    )
