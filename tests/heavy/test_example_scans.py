"""checkov on the first plan of every example."""

import json
import subprocess

import pytest

from sandbox.local import DOCKER_HUB_LOGIN, Sandbox
from sandbox.project import toolchain_environment
from tests import checkov
from tests.synth import stacks

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("scans")) as started:
        yield started


def first_plan(sandbox, folder):
    configuration = json.loads((folder / "cdk.tf.json").read_text(encoding="utf-8"))
    del configuration["terraform"]["backend"]
    (folder / "cdk.tf.json").write_text(json.dumps(configuration), encoding="utf-8")
    secrets = {"docker_hub": DOCKER_HUB_LOGIN, "ghcr": "a:b", "prefect_auth": "a:b", "slack": "https://example.com"}
    variables = {f"TF_VAR_{name}": value for name, value in secrets.items()}
    environment = sandbox.environment | toolchain_environment(folder) | variables
    # The provider's socket goes there, and a socket's path has at most about 100 characters.
    del environment["TMPDIR"]
    for arguments in (["init"], ["plan", "-input=false", "-out=plan"], ["show", "-json", "plan"]):
        result = subprocess.run(["terraform", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    (folder / "plan.json").write_text(result.stdout, encoding="utf-8")
    return folder / "plan.json"


@pytest.mark.parametrize("build", [*stacks.EXAMPLES, stacks.github], ids=lambda build: build.__name__)
def test_example_fails_no_check(sandbox, tmp_path, build):
    folder = stacks.Configuration(build, tmp_path).folder
    assert checkov.scan(first_plan(sandbox, folder), folder / "cdk.tf.json").failed == set()
