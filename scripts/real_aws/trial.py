"""The commands of one trial, run as a user would run them."""

import json
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from cdktf_prefect_ecs.contract.cloud import cloud_account_url

ROOT = Path(__file__).parents[2]
PARTS_FILE = "parts"


def server_of(trial: str) -> str:
    return f"{trial}-prefect"


class Trial:
    """Its folder holds Terraform's state, so a later command can finish a clean-up."""

    def __init__(self, name: str, account: str, folder: Path, parts: Collection[str]) -> None:
        self.name, self.folder = name, folder
        self._server = server_of(name) if "server" in parts else None
        self._environment = {
            **os.environ,
            "TRIAL_NAME": name,
            "TRIAL_ACCOUNT": account,
            "TRIAL_PARTS": " ".join(parts),
            "AWS_DEFAULT_REGION": os.environ["AWS_REGION"],
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            # Turns off cdktf's spinner and questions.
            "CI": "1",
        }
        if not self._server:
            # For `doctor`, which reads Prefect's own settings.
            setting = (
                "PREFECT_API_KEY" if cloud_account_url(os.environ["PREFECT_API_URL"]) else "PREFECT_API_AUTH_STRING"
            )
            self._environment[setting] = os.environ["TF_VAR_prefect_auth"]  # noqa: SIM112

    def check(self) -> str | None:
        """The first step to fail, if one does."""
        self.folder.mkdir(parents=True)
        settings = json.loads((ROOT / "cdktf.json").read_text(encoding="utf-8"))
        app = f"{shlex.quote(sys.executable)} -m scripts.real_aws.app"
        (self.folder / "cdktf.json").write_text(json.dumps(settings | {"app": app}), encoding="utf-8")
        (self.folder / PARTS_FILE).write_text(self._environment["TRIAL_PARTS"], encoding="utf-8")
        connect = f"prefect-ecs connect {self._server} -- " if self._server else ""
        plan = f"terraform -chdir=cdktf.out/stacks/{self.name} plan -input=false -detailed-exitcode"
        steps = {
            "The deploy failed.": "cdktf deploy --auto-approve",
            "The second plan was not empty.": plan,
            "`doctor` or its canary found a fault.": f"{connect}prefect-ecs doctor {self.name} --canary",
        }
        return next((failure for failure, command in steps.items() if not self._run(command)), None)

    def destroy(self) -> bool:
        if not self._state().get("resources"):
            return True
        # This fails if the deploy got no table. It then got no guard either.
        for each in filter(None, (self.name, self._server)):
            self._run(f"prefect-ecs allow-removal {each} --delete-data")
        if self._run("cdktf destroy --auto-approve"):
            return True
        # The only flow is the canary, so nothing is lost with it.
        self._run(f"prefect-ecs allow-removal {self.name} --delete-data --stop-flows --without-prefect")
        return self._run("cdktf destroy --auto-approve")

    def key_ids(self) -> list[str]:
        keys = [each for each in self._state().get("resources", []) if each["type"] == "aws_kms_key"]
        return [instance["attributes"]["id"] for key in keys for instance in key["instances"]]

    def _state(self) -> dict[str, Any]:
        path = self.folder / f"terraform.{self.name}.tfstate"
        return dict(json.loads(path.read_bytes() or "{}")) if path.exists() else {}

    def _run(self, command: str) -> bool:
        click.secho(f"\n$ {command}", bold=True)
        with _interruption_put_off():
            result = subprocess.run(
                command.split(), cwd=self.folder, env=self._environment, stdin=subprocess.DEVNULL, check=False
            )
        return result.returncode == 0


@contextmanager
def _interruption_put_off() -> Iterator[None]:
    """Terraform must save its state before anything else reads it, so it is waited for and never killed."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda number, _: received.append(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt
