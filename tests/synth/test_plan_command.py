"""What `prefect-ecs plan` settles before it calls AWS."""

import json
import re
import shutil
import subprocess

import pytest

from cdktf_prefect_ecs.cli.stacks import Stack
from sandbox.local import ROOT
from sandbox.project import NEWEST_PROVIDER, OLDEST_PROVIDER, toolchain_environment
from tests.synth import stacks

pytestmark = pytest.mark.toolchain


@pytest.fixture
def refusal(tmp_path):
    def plan(*arguments, app="main", mirror=NEWEST_PROVIDER, **changes):
        if app:
            settings = json.loads((ROOT / "cdktf.json").read_text())
            (tmp_path / "cdktf.json").write_text(json.dumps(settings | {"app": f"python -m {app}"}))
        environment = {
            **toolchain_environment(tmp_path, mirror),
            **{"HOME": str(tmp_path), "AWS_REGION": "eu-west-1", "PREFECT_API_URL": stacks.URL},
            # Should a refusal stop working, Terraform finds no credentials and calls nothing.
            "AWS_EC2_METADATA_DISABLED": "true",
            **changes,
        }
        command = [ROOT / ".venv/bin/prefect-ecs", "plan", *arguments]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (result.returncode > 0, result.stdout) == (True, "")
        assert "Traceback" not in result.stderr
        return result.stderr

    return plan


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["--no-checkov"], {"app": None}, "has no cdktf.json"),
        ([], {"PATH": ""}, "checkov is not on the PATH.*--no-checkov"),
        (["--no-checkov"], {"PREFECT_API_URL": ""}, "PREFECT_API_URL: your workspace's"),
        (["--no-checkov", "staging"], {}, "no stack 'staging'.*production"),
        (["--no-checkov", "--require-remote-state"], {}, "'production' keeps its state in a local file.*STATE_BUCKET"),
        (["--no-checkov"], {"mirror": OLDEST_PROVIDER}, r"6\.25\.0 reads.*6\.26 or later.*Secret\.from_arn"),
    ],
    ids=["no project", "no checkov", "failed synth", "unknown stack", "local state", "provider that reads secrets"],
)
def test_refusals_name_the_cause_and_the_fix(refusal, arguments, changes, message):
    assert re.search(message, refusal(*arguments, **changes))


@pytest.mark.parametrize("build", [stacks.production, stacks.cloud_with_remote_state, stacks.every_option])
def test_placeholders_pass_each_variables_validation(synthesized, tmp_path, build):
    stack = Stack("any", synthesized(build).folder)
    (tmp_path / "main.tf.json").write_text(json.dumps({"variable": stack.configuration["variable"]}))

    def accepts(settings):
        command = [shutil.which("terraform"), "plan", "-input=false"]
        environment = {"CHECKPOINT_DISABLE": "1", **settings}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode == 0

    assert (accepts({}), accepts(stack.placeholders({}))) == (False, True)


def test_a_variable_that_is_set_keeps_its_value(production):
    given = {"TF_VAR_prefect_auth": "user:password", "TF_VAR_docker_hub": " "}
    assert list(Stack("production", production.folder).placeholders(given)) == ["TF_VAR_docker_hub"]
