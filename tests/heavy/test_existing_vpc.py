"""The existing-VPC example, in order: plans that must fail, a deploy, and a run with all that it was given."""

import json
from dataclasses import asdict, replace

import pytest
from prefect.exceptions import PrefectHTTPStatusError

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.local import Sandbox
from sandbox.project import Project
from tests import iam, role_calls
from tests.estate import create_estate
from tests.helpers import NAME, REPOSITORY, addresses, files_holding, request_for

pytestmark = pytest.mark.heavy

PASSWORD = "a warehouse's password"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("existing")) as started:
        started.publish_upstream("public.ecr.aws", "docker/library/redis", "7.4")
        yield started


@pytest.fixture(scope="module")
def estate(sandbox):
    return create_estate(sandbox)


def project_on(sandbox, estate):
    project = Project(sandbox, app="tests.apps.existing_vpc")
    project.environment.update(ESTATE=json.dumps(asdict(estate)), TF_VAR_warehouse=PASSWORD)
    return project


@pytest.fixture(scope="module")
def project(sandbox, estate):
    project = project_on(sandbox, estate)
    project.deploy().require_success()
    return project


def test_subnet_that_is_elsewhere_and_too_small_stops_the_plan(sandbox, estate):
    stranger = create_estate(sandbox, prefix=28).subnet_ids[0]
    refused = project_on(sandbox, replace(estate, subnet_ids=[stranger])).deploy()
    assert f"{stranger} is in another VPC" in refused.errors
    assert (
        "The subnets have 11 addresses, but 12 are needed at full load (pool standard: 10, workers: 2)"
        in refused.errors
    )
    assert sandbox.aws("ecs").list_clusters()["clusterArns"] == []


def test_second_plan_is_empty_and_the_house_rules_hold(project, estate):
    assert addresses(project.plan()) == {}
    made = [each for each in project.state()["resources"] if each["mode"] == "managed"]
    assert not {each["type"] for each in made} & {"aws_vpc", "aws_subnet", "aws_vpc_endpoint", "aws_route"}
    attributes = {f"{each['type']}.{each['name']}": each["instances"][0]["attributes"] for each in made}
    assert [name for name, each in attributes.items() if "tags_all" in each and "team" not in each["tags_all"]] == []
    roles = [each for name, each in attributes.items() if name.startswith("aws_iam_role.")]
    assert {(role["path"], role["permissions_boundary"]) for role in roles} == {("/data/", estate.boundary_arn)}


def test_real_worker_gives_a_run_all_that_the_pool_declares(project, sandbox, estate):
    image = sandbox.push(REPOSITORY, STAND_IN_TAG)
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
    (sent,) = [call for call in role_calls.calls(sandbox) if call["action"] == "ecs:RegisterTaskDefinition"]
    definition = sent["parameters"]
    flow, sidecar = definition["containerDefinitions"]
    assert (definition["taskRoleArn"], definition["ephemeralStorage"]) == (estate.reports_role_arn, {"sizeInGiB": 50})
    assert definition["volumes"][0]["efsVolumeConfiguration"]["fileSystemId"] == estate.file_system_id
    assert [secret["name"] for secret in flow["secrets"]] == ["WAREHOUSE_PASSWORD", "PREFECT_API_AUTH_STRING"]
    assert {"name": "WAREHOUSE_HOST", "value": "warehouse.internal"} in flow["environment"]
    assert sidecar["image"].endswith(f"/{NAME}/ecr-public/docker/library/redis:7.4")
    assert sidecar["essential"] is False
    assert iam.not_allowed(iam.deployed_policies(sandbox.aws("iam")), role_calls.attempts(sandbox)) == []
    assert files_holding(project.folder, PASSWORD) == files_holding(sandbox.folder / "logs", PASSWORD) == []
