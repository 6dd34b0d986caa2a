"""The private-server example, in order: deploy, run images from three sources, destroy with Prefect gone."""

import json

import pytest

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.processes import wait_for
from sandbox.project import Project
from tests.helpers import addresses, cli, container_of, repository_of, request_for

pytestmark = pytest.mark.sandbox

NAME = "private-etl"
REPOSITORY = repository_of(NAME)
API_KEY = "pnu_sandboxkey0123456789"
OTHER_ACCOUNT = "111122223333"


@pytest.fixture(scope="module")
def project(sandbox, relay):
    sandbox.require_login("ghcr.io", "octo:ghcr-token")
    sandbox.publish_upstream("ghcr.io", "example/flows", "1.0")
    project = Project(sandbox, name="private", stack="private", app="tests.apps.private_server")
    project.environment.update(
        PREFECT_API_URL=relay.url,
        KEY_ARN=sandbox.aws("secretsmanager").create_secret(Name="prefect-key", SecretString=API_KEY)["ARN"],
        TF_VAR_ghcr='{"username": "octo", "accessToken": "ghcr-token"}',
    )
    project.deploy().require_success()
    return project


def in_other_account(sandbox, repository):
    sandbox.aws("ecr", OTHER_ACCOUNT).create_repository(repositoryName=repository)
    return sandbox.push(f"{OTHER_ACCOUNT}.dkr.ecr.eu-west-1.amazonaws.com/{repository}", STAND_IN_TAG)


def test_second_plan_is_empty(project):
    assert addresses(project.plan()) == {}


def test_one_pool_runs_images_from_our_repository_another_account_and_private_ghcr(project, sandbox):
    images = {
        "ghcr": {},
        "own": {"image": sandbox.push(REPOSITORY, STAND_IN_TAG)},
        "shared": {"image": in_other_account(sandbox, "shared/reports")},
        "not-listed": {"image": in_other_account(sandbox, "payroll")},
    }
    with sandbox.prefect() as client:
        ids = {
            name: runs.submit(client, runs.create_deployment(client, name, "spot", **images[name]))[0]
            for name in images
        }
        runs.wait_until_final(client, list(ids.values()))
        wait_for("the cause", lambda: client.read_flow_run(ids["not-listed"]).state_name != "Crashed")
        ended = {name: client.read_flow_run(id).state_name for name, id in ids.items()}
    assert ended == {"ghcr": "Completed", "own": "Completed", "shared": "Completed", "not-listed": "FailedToStart"}

    request = request_for(sandbox, ids["ghcr"])
    container = container_of(sandbox, request)
    assert container["image"].endswith(f"/{NAME}/ghcr/example/flows:1.0")
    weights = {item["capacityProvider"]: item["weight"] for item in request["capacityProviderStrategy"]}
    assert weights == {"FARGATE_SPOT": 75, "FARGATE": 25}
    assert container["secrets"] == [{"name": "PREFECT_API_KEY", "valueFrom": project.environment["KEY_ARN"]}]
    assert API_KEY not in json.dumps([sandbox.run_task_requests(), container, project.state()])


def test_destroy_finishes_without_prefect_once_allowed(project, sandbox, relay):
    sandbox.aws("ecr").batch_delete_image(repositoryName=f"{NAME}/flows", imageIds=[{"imageTag": STAND_IN_TAG}])
    relay.stop()
    assert cli(project, "allow-removal", NAME, "--delete-data").returncode == 0
    refused = project.destroy()
    assert not refused.succeeded
    assert f"prefect-ecs allow-removal {NAME} --without-prefect" in refused.errors
    assert cli(project, "allow-removal", NAME, "--delete-data", "--without-prefect").returncode == 0
    project.destroy().require_success()
    assert project.state()["resources"] == []
