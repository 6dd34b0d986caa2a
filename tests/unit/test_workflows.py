import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from sandbox.local import ROOT, TOOLS
from sandbox.project import toolchain_environment

BIN = TOOLS / "conda" / "bin"
FILES = [ROOT / ".github" / "workflows" / f"{name}.yml" for name in ("plan", "deploy")]
JOBS = {name: job for file in FILES for name, job in yaml.safe_load(file.read_text())["jobs"].items()}
STEPS = [step for job in JOBS.values() for step in job["steps"]]
BOT, SHA = "github-actions[bot]", "a" * 40


@pytest.mark.toolchain
def test_actionlint_and_shellcheck_find_nothing():
    command = [BIN / "actionlint", "-shellcheck", BIN / "shellcheck", "-pyflakes", "", *FILES]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_no_expression_is_pasted_into_a_script_and_each_action_is_pinned():
    assert [step for step in STEPS if "${{" in step.get("run", "") + step.get("with", {}).get("script", "")] == []
    assert [step for step in STEPS if "uses" in step and not re.search(r"@[0-9a-f]{40}$", step["uses"])] == []


def test_a_pull_requests_code_meets_no_secret_and_no_write_token():
    assert JOBS["plan"]["permissions"] == {"contents": "read", "id-token": "write"}
    assert "secrets." not in FILES[0].read_text()
    actions = [step.get("uses", "run").partition("@")[0] for step in JOBS["comment"]["steps"]]
    assert actions == ["actions/download-artifact", "actions/github-script"]


def test_plan_and_deploy_get_every_setting_that_the_stack_reads():
    read = set(re.findall(r'"([A-Z]+_[A-Z_]+)"', (ROOT / "stacks" / "settings.py").read_text()))
    assert JOBS["plan"]["env"] == JOBS["deploy"]["env"] == {name: f"${{{{ vars.{name} }}}}" for name in read}


STARTER = yaml.safe_load(
    (ROOT / "constructs/cdktf_prefect_ecs/starter/files/.github/workflows/environment.yml").read_text()
)
DEPLOYS = {"ours": JOBS["deploy"]["steps"][-1]["run"], "starter": STARTER["jobs"]["stack"]["steps"][-1]["run"]}


@pytest.fixture
def deploy(tmp_path):
    """Runs a Deploy step as GitHub does, on stacks of one resource, where each depends on the next."""

    def run(script, **resources):
        names = list(resources)
        for name, resource in resources.items():
            (folder := tmp_path / "cdktf.out" / "stacks" / name).mkdir(parents=True, exist_ok=True)
            (folder / "cdk.tf.json").write_text(
                json.dumps({"resource": {"terraform_data": {name: resource}}}, indent=2)
            )
        stacks = {name: {"dependencies": names[index + 1 : index + 2]} for index, name in enumerate(names)}
        (tmp_path / "cdktf.out" / "manifest.json").write_text(json.dumps({"stacks": stacks}))
        environment = toolchain_environment(tmp_path) | {"STACK": names[0], "TF_CLI_ARGS": "-no-color"}
        command = ["bash", "-e", "-c", script]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr

    return run


@pytest.mark.toolchain
class TestDeployStep:
    @pytest.mark.parametrize("workflow", DEPLOYS)
    def test_log_names_what_changes_and_holds_no_value(self, deploy, workflow):
        for value, summary in (("one", "1 added"), ("two", "1 changed"), ("two", "0 added, 0 changed")):
            code, log = deploy(DEPLOYS[workflow], dev={"input": f"planted-{value}"})
            assert (code, summary in log, "planted" in log) == (0, True, False), log

    @pytest.mark.parametrize("workflow", DEPLOYS)
    def test_plan_that_fails_fails_the_step_and_says_why(self, deploy, workflow):
        code, log = deploy(DEPLOYS[workflow], dev={"input": "${var.missing}"})
        assert (code, "undeclared input variable" in log, "Apply complete" in log) == (1, True, False)

    def test_stack_follows_those_that_it_depends_on(self, deploy):
        _, log = deploy(DEPLOYS["ours"], flows={}, server={}, network={})
        assert re.findall(r"terraform_data\.(\w+): Creating", log) == ["network", "server", "flows"]


def comment(id, body, author=BOT):
    return {"id": id, "body": body, "user": {"login": author}}


def ours(stack, text, sha=SHA):
    return f"<!-- prefect-ecs plan: {stack} -->\n{text}\n\n<sub>At {sha}</sub>"


@pytest.fixture
def post(tmp_path):
    def run(plans, comments=(), *, result="success", head=SHA):
        folder = tmp_path / "comments"
        for stack, text in plans.items():
            folder.mkdir(exist_ok=True)
            (folder / f"{stack}.md").write_text(text)
        script = JOBS["comment"]["steps"][-1]["with"]["script"]
        printed = subprocess.check_output(
            [BIN / "node", Path(__file__).with_name("workflow_comment.cjs")],
            input=json.dumps({"script": script, "comments": comments, "head": head, "planned": SHA}).encode(),
            env={"COMMENTS": str(folder), "PLAN_RESULT": result},
        )
        outcome = json.loads(printed)
        return [each["body"] for each in outcome["comments"]], outcome["failures"]

    return run


@pytest.mark.toolchain
class TestComments:
    def test_each_stack_gets_one_and_its_text_stays_text(self, post):
        text = "`${process.exit(1)}` $(false)"
        assert post({"a": text, "b": "B\n"}) == ([ours("a", text), ours("b", "B")], [])

    def test_only_our_own_is_updated_however_far_down(self, post):
        copied = comment(1, ours("a", "copied by a person"), "octocat")
        quoting = comment(2, f"Another bot quotes\n{ours('a', 'old')}")
        chatter = [comment(id, "Looks good", "octocat") for id in range(3, 250)]
        bodies, _ = post({"a": "new"}, [*chatter, comment(250, ours("a", "old", "b" * 40)), copied, quoting])
        assert bodies[len(chatter) :] == [ours("a", "new"), copied["body"], quoting["body"]]

    @pytest.mark.parametrize(("result", "why"), [("failure", "could not be planned"), ("success", "no longer in")])
    def test_one_that_is_not_renewed_says_so(self, post, result, why):
        (body,), _ = post({}, [comment(1, ours("a", "No changes"))], result=result)
        assert why in body
        assert "No changes" not in body

    def test_an_old_run_overwrites_nothing(self, post):
        assert post({"a": "old"}, [comment(1, ours("a", "new"))], head="b" * 40) == ([ours("a", "new")], [])

    def test_a_name_that_would_break_the_marker_fails_the_job(self, post):
        bodies, (failure,) = post({"a -->": "text"})
        assert (bodies, "got no comment" in failure) == ([], True)

    def test_marker_and_footer_fit_the_room_that_review_leaves(self, post):
        (body,), _ = post({"n" * 100: ""})
        assert len(body) <= 200
