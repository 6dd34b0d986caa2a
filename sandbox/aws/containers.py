"""Runs a task's container: as a real process, or as a light stand-in."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.states import Completed, Running

from sandbox.processes import free_port

STAND_IN_TAG = "stand-in"
"""An image with this tag only reports Running and then Completed. A real flow run costs seconds of CPU."""


class Container(Protocol):
    def wait(self) -> int: ...
    def stop(self, grace_seconds: float) -> None: ...
    def probe(self, command: list[str]) -> bool: ...


def start_container(image: str, command: list[str], environment: dict[str, str], folder: Path) -> Container:
    if image.endswith(f":{STAND_IN_TAG}"):
        return _StandIn(environment)
    return _Process(command, environment, folder)


class _Process:
    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        folder.mkdir(parents=True)
        # Each real task has a file system and a network of its own. These share the machine's.
        own = {"HOME": str(folder), "PREFECT_WORKER_WEBSERVER_PORT": str(free_port())}
        self._environment = {**os.environ, **environment, **own}
        with (folder / "output.log").open("wb") as log:
            self._process = subprocess.Popen(
                command, env=self._environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )

    def wait(self) -> int:
        code = self._process.wait()
        # A container's other processes end with its first.
        self._signal_all(signal.SIGKILL)
        return code if code >= 0 else 128 - code

    def stop(self, grace_seconds: float) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        if self._process.poll() is None:
            self._signal_all(signal.SIGKILL)

    def probe(self, command: list[str]) -> bool:
        return subprocess.run(command, env=self._environment, capture_output=True, check=False).returncode == 0

    def _signal_all(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)


class _StandIn:
    """Uses only what the task was given, so a wrong address or secret fails as it would for a real flow."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._stopped = threading.Event()

    def wait(self) -> int:
        given = self._environment
        run = given["PREFECT__FLOW_RUN_ID"]
        try:
            with SyncPrefectClient(
                given["PREFECT_API_URL"], auth_string=given.get("PREFECT_API_AUTH_STRING")
            ) as client:
                client.set_flow_run_state(run, Running())
                if self._stopped.wait(float(given.get("STAND_IN_SECONDS", 1))):
                    return 128 + signal.SIGTERM
                client.set_flow_run_state(run, Completed())
        except httpx.HTTPError as error:
            print(f"The stand-in for run {run} failed: {error}", file=sys.stderr)
            return 1
        return 0

    def stop(self, grace_seconds: float) -> None:
        self._stopped.set()

    def probe(self, command: list[str]) -> bool:
        return True
