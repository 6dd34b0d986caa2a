"""`make demo`: one deploy, then a burst of flow runs."""

import os
import re
import shlex
import signal
import stat
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.local import TOOLS, Sandbox
from sandbox.project import Project

_NAME, _SERVER = "production-etl", "production-etl-prefect"
_BURST = {"cpu-heavy": 30, "standard": 10}
_PATIENCE_SECONDS = 300
_COLUMNS = ("waiting in Prefect", "starting in ECS", "running", "to be retried", "completed", "lost", "EC2 instances")


def column_of(run: FlowRun) -> str:
    kind = run.state_type.value if run.state_type else "SCHEDULED"
    if runs.has_ended(run):
        return "completed" if kind == "COMPLETED" else "lost"
    under_way = {"SCHEDULED": "waiting in Prefect", "PENDING": "starting in ECS", "RUNNING": "running"}
    return under_way.get(kind, "to be retried")


def can_run_postgres() -> bool:
    """Under root it runs as another user, who must be able to reach its programs."""
    return os.geteuid() != 0 or all(folder.stat().st_mode & stat.S_IXOTH for folder in (TOOLS, *TOOLS.parents))


class Demo:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._started = time.monotonic()

    def run(self, *, keep: bool) -> bool:
        # A deployed server needs Postgres, and addresses that only Linux gives to loopback.
        has_own_server = can_run_postgres() and sys.platform == "linux"
        self._say(f"Starting the sandbox: a local AWS{'' if has_own_server else ', and a Prefect server'}.")
        # On SQLite, creating a run collides with the write of the last run's event. The server answers 503, and
        # the client waits two seconds.
        prefect: dict[str, Any] = {"prefect_program": None} if has_own_server else {"postgres": can_run_postgres()}
        with Sandbox(self._folder, **prefect) as sandbox:
            project = Project(sandbox)
            project.environment |= {"OWN_SERVER": "1"} if has_own_server else {}
            self._deploy(project, has_own_server)
            if has_own_server:
                sandbox.use_server(_SERVER)
            with sandbox.prefect() as client:
                all_completed = self._burst(sandbox, client, str(project.outputs()["production_etl_image_repository"]))
            if keep:
                self._stay_up(sandbox, project)
        self._say(f"The sandbox is stopped. Its logs are in {self._folder / 'logs'}.")
        return all_completed

    def _deploy(self, project: Project, has_own_server: bool) -> None:
        server = ", with a Prefect server of its own" if has_own_server else ""
        self._say(f"Running `cdktf deploy` on the production stack{server}.")
        created = 0

        def show(line: str) -> None:
            nonlocal created
            if summary := re.search(r"Plan: \d+ to add.*|Apply complete!.*", line):
                self._say(f"  {summary[0].strip()}")
            elif "Creation complete" in line and (created := created + 1) % 25 == 0:
                self._say(f"  {created} resources created")

        project.deploy(show).require_success()
        outputs = project.outputs()
        for name in ("work_pools", "image_repository", "egress_addresses"):
            self._say(f"  {name} = {outputs[f'production_etl_{name}']}")

    def _burst(self, sandbox: Sandbox, client: SyncPrefectClient, repository: str) -> bool:
        stand_in = sandbox.push(repository, STAND_IN_TAG)
        self._say("Submitting the flow runs.")
        real, light = [], []
        with runs.all_at_once(client, *_BURST):
            for pool, count in _BURST.items():
                real += runs.submit(client, runs.create_deployment(client, f"{pool}-real", pool))
                deployment = runs.create_deployment(client, pool, pool, image=stand_in, env={"STAND_IN_SECONDS": "8"})
                light += runs.submit(client, deployment, count - 1)
        self._say(
            f"Submitted {_BURST['cpu-heavy']} runs to cpu-heavy, whose one warm instance holds 3, and "
            f"{_BURST['standard']} to standard. One in each pool runs real flow code; the rest are stand-ins."
        )
        self._watch(sandbox, client, real + light)
        ended = runs.read_runs(client, real + light)
        completed = [run for run in ended if run.state and run.state.is_completed()]
        for run in ended:
            if run not in completed:
                self._say(f"  {run.name} is {run.state_name}: {run.state and run.state.message}")
            elif run.id in real:
                self._say(f"The real flow run {run.name} logged: {runs.wait_for_log(client, run.id, 'add up')}")
        self._say(f"{len(completed)} of {len(real + light)} flow runs completed.")
        return len(completed) == len(real + light)

    def _watch(self, sandbox: Sandbox, client: SyncPrefectClient, ids: list[UUID]) -> None:
        ecs, give_up = sandbox.aws("ecs"), time.monotonic() + _PATIENCE_SECONDS
        self._say(f"  {'   '.join(_COLUMNS)}")
        while True:
            current = runs.read_runs(client, ids)
            count = Counter(map(column_of, current))
            count["EC2 instances"] = len(ecs.list_container_instances(cluster=_NAME)["containerInstanceArns"])
            self._say("  " + "   ".join(f"{count[column]:{len(column)}}" for column in _COLUMNS))
            if all(map(runs.has_ended, current)) or time.monotonic() > give_up:
                return
            time.sleep(4)

    def _stay_up(self, sandbox: Sandbox, project: Project) -> None:
        shell = self._folder / "shell"
        settings = project.environment | {"PREFECT_API_AUTH_STRING": sandbox.auth_string or ""}
        settings |= {"PREFECT_API_URL": sandbox.prefect_url, **sandbox.prefect_settings}
        settings["NO_PROXY"] += f",{urlsplit(sandbox.prefect_url).hostname}"
        settings["PATH"] += f":{sandbox.environment['PATH']}"
        assignments = " \\\n  ".join(shlex.quote(f"{name}={value}") for name, value in settings.items())
        shell.write_text(
            f"#!/bin/sh\n[ $# -gt 0 ] || set -- sh\ncd {shlex.quote(str(project.folder))}\n"
            f'exec env -i TERM="$TERM" {assignments} "$@"\n'
        )
        shell.chmod(0o755)
        # No browser trusts a deployed server's authority.
        ui = f"run `{shell} prefect-ecs connect {_SERVER}`" if sandbox.prefect_settings else sandbox.ui_url
        print(
            f"\nThe sandbox stays up until you press Ctrl-C.\n"
            f"  Prefect UI: {ui}  (sign in with {sandbox.auth_string})\n"
            f"  Edit stacks/production.py, then in another terminal:\n"
            f"    {shell} cdktf diff\n"
            f"    {shell} prefect-ecs image python:3.12\n",
            flush=True,
        )
        try:
            while True:
                signal.pause()
        except KeyboardInterrupt:
            print()

    def _say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        print(f"{minutes}:{seconds:02}  {text}", flush=True)
