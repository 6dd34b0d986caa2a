"""The ways on from CDKTF, in order: cdktn deploys, others take over from it, and OpenTofu deploys its own."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.local import AUTH_STRING, DOCKER_HUB_LOGIN, TOOLS, Sandbox
from sandbox.project import OLDEST_PROVIDER, Project, toolchain_environment
from tests.helpers import addresses, cli, files_holding

pytestmark = pytest.mark.heavy

SECRETS = [login.partition(":")[2] for login in (AUTH_STRING, DOCKER_HUB_LOGIN)]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("toolkits")) as started:
        yield started


def project_on(sandbox, name, **tools):
    project = Project(sandbox, name=name, app="tests.apps.one_pool", **tools)
    project.environment["NAME"] = name
    return project


def state_of_a_run(sandbox, name):
    (repository,) = sandbox.aws("ecr").describe_repositories(repositoryNames=[f"{name}/flows"])["repositories"]
    image = sandbox.push(repository["repositoryUri"], STAND_IN_TAG)
    with sandbox.prefect() as client:
        deployment = runs.create_deployment(client, name, name, image=image)
        (run,) = runs.wait_until_final(client, runs.submit(client, deployment))
    return run.state_name


def aws_provider_in(project):
    """Its address names the registry of the program that last wrote the state."""
    (provider,) = {each["provider"] for each in project.state()["resources"] if each["type"].startswith("aws_")}
    return provider


def test_cdktn_deploys_a_pool_that_runs_flows(sandbox):
    project_on(sandbox, "first", cli="cdktn").deploy().require_success()
    assert state_of_a_run(sandbox, "first") == "Completed"


def test_cdktf_finds_nothing_to_change_after_cdktn(sandbox):
    assert addresses(project_on(sandbox, "first").plan()) == {}


def test_opentofu_takes_over_terraforms_state_and_changes_nothing(sandbox):
    project = project_on(sandbox, "first", cli="cdktn", engine="tofu")
    assert "terraform.io" in aws_provider_in(project)
    assert "0 added, 0 changed, 0 destroyed" in project.deploy().require_success().output
    assert "opentofu.org" in aws_provider_in(project)


def test_opentofu_deploys_a_pool_that_runs_flows(sandbox):
    project = project_on(sandbox, "second", engine="tofu")
    project.deploy().require_success()
    assert "opentofu.org" in aws_provider_in(project)
    assert state_of_a_run(sandbox, "second") == "Completed"


def test_review_reads_opentofus_plan(sandbox):
    project = project_on(sandbox, "second", engine="tofu")
    project.environment["LIMIT"] = "7"
    reviewed = cli(project, "review", project.plan_json(), "--fail-on", "risk")
    assert reviewed.returncode == 0, reviewed.stdout + reviewed.stderr
    assert "| Concurrency limit | 5 at once | **7 at once** |" in reviewed.stdout


def test_opentofu_keeps_secrets_out_of_its_state_plan_and_output(sandbox):
    project = project_on(sandbox, "second", engine="tofu")
    with zipfile.ZipFile(project.stack_folder / "plan") as plan:
        plan.extractall(project.folder / "unpacked-plan")
    made = [each for each in project.state()["resources"] if each["type"] == "aws_secretsmanager_secret"]
    arns = [each["instances"][0]["attributes"]["arn"] for each in made]
    stored = " ".join(sandbox.aws("secretsmanager").get_secret_value(SecretId=arn)["SecretString"] for arn in arns)
    for secret in SECRETS:
        assert secret in stored
        assert files_holding(project.folder, secret) == []
        assert secret not in (sandbox.folder / "logs" / "cdktf.log").read_text()


@pytest.fixture(scope="module")
def beside_bindings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bindings")
    environment = toolchain_environment(folder) | {"CDKTF_OUTDIR": str(folder)}
    environment["PYTHONPATH"] += os.pathsep + str(TOOLS / "bindings")
    subprocess.run([sys.executable, "-m", "tests.apps.beside_bindings"], env=environment, check=True)
    return folder / "stacks"


@pytest.mark.parametrize(("stack", "provider"), [("plain", None), ("aliased", "aws.frankfurt")])
def test_constructs_work_beside_the_prebuilt_bindings(beside_bindings, tmp_path, stack, provider):
    folder = beside_bindings / stack
    run = {"cwd": folder, "env": toolchain_environment(tmp_path, OLDEST_PROVIDER), "capture_output": True}
    subprocess.run(["terraform", "init", "-backend=false"], check=True, **run)
    verdict = json.loads(subprocess.run(["terraform", "validate", "-json"], check=False, **run).stdout)
    assert verdict["diagnostics"] == []

    configuration = json.loads((folder / "cdk.tf.json").read_text())
    assert configuration["terraform"]["required_providers"]["aws"]["version"] == "6.25.0"
    resources = configuration["resource"]
    kinds = [named for type, named in (resources | configuration["data"]).items() if type.startswith("aws_")]
    assert {block.get("provider") for named in kinds for block in named.values()} == {provider}
    (service,) = resources["aws_ecs_service"].values()
    assert "${aws_subnet.subnet.id}" in json.dumps(service["network_configuration"])
    assert "aws_s3_bucket.results" in service["depends_on"]
    assert {group["vpc_id"] for group in resources["aws_security_group"].values()} == {"${aws_vpc.vpc.id}"}
    assert ":s3:::${aws_s3_bucket.results.bucket}/*" in json.dumps(resources["aws_iam_role_policy"])
    waits_for = resources["aws_ssm_parameter"]["repository"]["depends_on"]
    assert f"aws_ecs_service.{service['//']['metadata']['uniqueId']}" in waits_for
