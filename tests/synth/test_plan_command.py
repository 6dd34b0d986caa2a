"""What `prefect-ecs plan` settles before it calls AWS."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from cdktf_prefect_ecs.cli.plan import plan
from cdktf_prefect_ecs.cli.stacks import Stack, run
from cdktf_prefect_ecs.errors import OperationError
from sandbox.local import ROOT
from sandbox.project import NEWEST_PROVIDER, OLDEST_PROVIDER, toolchain_environment
from tests.synth import stacks

pytestmark = pytest.mark.toolchain


@pytest.fixture
def refusal(tmp_path):
    def refuse(*arguments, app="main", mirror=NEWEST_PROVIDER, **changes):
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

    return refuse


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["--no-checkov"], {"app": None}, "has no cdktf.json"),
        ([], {"PATH": ""}, "checkov is not on the PATH.*--no-checkov"),
        (["--no-checkov"], {"PREFECT_API_URL": ""}, "PREFECT_API_URL: your workspace's"),
        (["--no-checkov", "staging"], {}, "no stack 'staging'.*production"),
        (["--no-checkov", "--require-remote-state"], {}, "'production' keeps its state in a local file.*STATE_BUCKET"),
        (
            ["--no-checkov"],
            {"mirror": OLDEST_PROVIDER},
            r"6\.25\.0 reads.*--no-refresh.*6\.26 or later.*Secret\.from_arn",
        ),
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


@pytest.mark.parametrize(
    ("event", "arguments", "refreshes"),
    [
        (None, [], True),
        ("push", [], True),
        ("pull_request", [], False),
        ("pull_request", ["--refresh"], True),
        (None, ["--no-refresh"], False),
    ],
)
def test_only_a_pull_request_skips_the_refresh_unless_told(monkeypatch, event, arguments, refreshes):
    monkeypatch.delenv("GITHUB_EVENT_NAME", raising=False)
    if event:
        monkeypatch.setenv("GITHUB_EVENT_NAME", event)
    assert plan.make_context("plan", list(arguments)).params["refresh"] is refreshes


FAILED_CHECK = {"precondition": {"condition": '${terraform_data.pool.input == ""}', "error_message": "No room."}}


@pytest.mark.parametrize(
    ("broken", "cause"),
    [({"lifecycle": FAILED_CHECK}, "No room."), ({"input": "planted ${var.missing}"}, "undeclared input variable")],
    ids=["after some changes", "on a line with a value"],
)
def test_plan_that_fails_says_why_and_prints_no_value(tmp_path, monkeypatch, capsys, broken, cause):
    resources = {"pool": {"input": "planted"}, "broken": broken}
    (tmp_path / "cdk.tf.json").write_text(json.dumps({"resource": {"terraform_data": resources}}, indent=2))
    for name, value in toolchain_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    unfiltered = subprocess.run(["terraform", "plan", "-no-color"], cwd=tmp_path, capture_output=True, text=True)
    assert "planted" in unfiltered.stdout + unfiltered.stderr
    with pytest.raises(OperationError, match="`terraform plan` failed"):
        Stack("any", tmp_path).plan(refresh=False)
    printed = "".join(capsys.readouterr())
    assert (cause in printed, "terraform_data.broken" in printed, "planted" in printed) == (True, True, False)


def test_program_that_fails_keeps_its_findings_to_itself(capsys):
    with pytest.raises(OperationError):
        run(sys.executable, "-c", "print('planted'); exit('crashed')")
    assert "".join(capsys.readouterr()).split() == ["crashed"]
