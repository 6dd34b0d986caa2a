"""Runs a task's container: as a real process, or as a light stand-in."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sandbox.aws.stand_in import StandIn
from sandbox.processes import free_port

STAND_IN_TAG = "stand-in"
"""An image with this tag is played by `StandIn`. A real flow run costs seconds of CPU."""


class Container(Protocol):
    ran_out_of_memory: bool

    def last_lines(self) -> list[str]: ...
    def wait(self) -> int: ...
    def stop(self, grace_seconds: float) -> None: ...
    def probe(self, command: list[str]) -> bool: ...


def start_container(
    image: str, command: list[str], environment: dict[str, str], folder: Path, memory_mib: int
) -> Container:
    if image.endswith(f":{STAND_IN_TAG}"):
        return StandIn(environment, memory_mib)
    return _Process(command, environment, folder)


class _Process:
    ran_out_of_memory = False

    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        folder.mkdir(parents=True)
        # Each real task has a file system and a network of its own. These share the machine's.
        own = {"HOME": str(folder), "PREFECT_WORKER_WEBSERVER_PORT": str(free_port())}
        self._environment = {**os.environ, **environment, **own}
        self._output = folder / "output.log"
        with self._output.open("wb") as log:
            self._process = subprocess.Popen(
                command, env=self._environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )

    def last_lines(self) -> list[str]:
        return self._output.read_text(encoding="utf-8", errors="replace").splitlines()[-500:]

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
