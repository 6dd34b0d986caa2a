"""Real Terraform plans of what a synth says about itself, without AWS.

Only `terraform_data` resources are kept. One stands in for each Lambda invocation, and text for each reference to AWS.
"""

import json
import re
import subprocess
from pathlib import Path

from cdktf import App

from sandbox.project import toolchain_environment
from tests.synth import stacks
from tests.unit.plans import run

_CALL = "aws_lambda_invocation"
_REFERENCE = re.compile(r"\$\{(?:data\.)?(aws_[\w.-]+)\}")
_OUTCOME = re.compile(r"\$\{[^{}]*jsondecode\((aws_lambda_invocation\.[\w-]+)\.result\)[^{}]*\}")
_FAMILY = re.compile(r"\$\{local\.\w+_database_family_\w+\}")
_UNFINISHED = re.compile(r'\$\{try\(jsondecode.*?"0"\)\}')


def synthesize(folder, build):
    app = App(outdir=str(folder / "out"))
    build(stacks.new_stack(app))
    app.synth()
    return json.loads((folder / "out" / "stacks" / "data" / "cdk.tf.json").read_text())


class State:
    """A state in which the configuration is applied."""

    def __init__(self, folder: Path, configuration=None, **variables):
        self._folder, self._environment = folder, toolchain_environment(folder)
        if configuration:
            self._write(configuration, variables)
            self._terraform("apply", "-auto-approve")

    def plan(self, configuration, *, hides_requests=False, **variables):
        """With `hides_requests`, each request holds a value that only the deploy learns, as it does with a new ARN."""
        self._write(configuration, variables, hides_requests)
        self.printed = self._terraform("plan", "-no-color", "-out=plan")
        plan = json.loads(self._terraform("show", "-json", "plan"))
        for entry in plan["resource_changes"]:
            if entry["name"].startswith("call_"):
                _as_invocation(entry)
        return Review(plan)

    def _write(self, configuration, variables, hides_requests=False):
        resources = configuration["resource"]
        kept = {
            name: {part: body[part] for part in ("input", "triggers_replace") if part in body}
            for name, body in resources["terraform_data"].items()
        }
        for name, body in resources.get(_CALL, {}).items():
            request = _UNFINISHED.sub("${uuid()}" if hides_requests else "0", body["input"])
            kept[f"call_{name}"] = {"input": {"input": request, "lifecycle_scope": body.get("lifecycle_scope")}}
        declared = {name: {"sensitive": name.startswith("sensitive")} for name in variables}
        text = json.dumps({"resource": {"terraform_data": kept}, **({"variable": declared} if declared else {})})
        text = _FAMILY.sub("db.t3", text)
        (self._folder / "main.tf.json").write_text(_REFERENCE.sub(r"\1", _OUTCOME.sub(r"\1", text)))
        (self._folder / "terraform.tfvars.json").write_text(json.dumps(variables))

    def _terraform(self, *arguments):
        done = subprocess.run(
            ["terraform", *arguments], cwd=self._folder, env=self._environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


def _as_invocation(entry):
    name, change = entry["name"].removeprefix("call_"), entry["change"]
    entry |= {"type": _CALL, "name": name, "address": f"{_CALL}.{name}"}
    for part in ("before", "after", "after_unknown", "before_sensitive", "after_sensitive"):
        if isinstance(change[part], dict):
            change[part] = change[part].get("input", {})


class Review:
    def __init__(self, plan):
        result = run(plan, "--fail-on", "risk")
        self.plan, self.comment, self.exit_code = plan, result.stdout, result.exit_code
        self.printed_json = run(plan, "--json").stdout
        self.json = json.loads(self.printed_json)

    @property
    def rules(self):
        return [finding["rule"] for finding in self.json["findings"] if finding["topic"] != "checkov"]

    @property
    def settings(self):
        """By the declaration's name and the setting's path."""
        return {
            (declaration["name"], setting["path"]): (setting["before"], setting["after"])
            for declaration in self.json["declarations"]
            for setting in declaration["settings"]
        }
