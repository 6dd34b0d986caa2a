"""A container's command, as a local process."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.aws.read_only import confinement
from sandbox.processes import free_port


class Process:
    ran_out_of_memory = False

    def __init__(
        self, command: list[str], environment: dict[str, str], folder: Path, volumes: Sequence[str] | None = None
    ) -> None:
        """With `volumes`, it can write to nothing but these paths of its own file system."""
        writable = [folder / path.lstrip("/") for path in volumes or ()]
        for each in (folder, *writable):
            each.mkdir(parents=True, exist_ok=True)
        # Each real task has a file system and a network of its own. These share the machine's.
        own = {"HOME": str(folder), "PREFECT_WORKER_WEBSERVER_PORT": str(free_port())}
        self._confinement = [] if volumes is None else confinement(writable)
        if self._confinement:
            own |= {"HOME": str(folder / environment.get("HOME", "/root").lstrip("/")), "TMPDIR": str(folder / "tmp")}
        self._environment = {**os.environ, **environment, **own}
        self._descendants: list[psutil.Process] = []
        self._output = folder / "output.log"
        with self._output.open("wb") as log:
            self._process = subprocess.Popen(
                [*self._confinement, *command],
                env=self._environment,
                cwd=folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def last_lines(self) -> list[str]:
        return self._output.read_text(encoding="utf-8", errors="replace").splitlines()[-500:]

    def wait(self) -> int:
        code = self._process.wait()
        # A container's other processes end with its first.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._kill_descendants()
        return code if code >= 0 else 128 - code

    def stop(self, grace_seconds: float) -> None:
        if grace_seconds:
            self._signal_first(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace_seconds)
        self._signal_first(signal.SIGKILL)
        self._kill_descendants()

    def freeze(self) -> None:
        self._first().suspend()

    def probe(self, command: list[str]) -> bool:
        done = subprocess.run([*self._confinement, *command], env=self._environment, capture_output=True, check=False)
        return done.returncode == 0

    def _first(self) -> psutil.Process:
        """bubblewrap stays as the command's parent, and passes no signal on."""
        started = psutil.Process(self._process.pid)
        return next(iter(started.children()), started) if self._confinement else started

    def _signal_first(self, number: int) -> None:
        """Prefect's runner gives the flow a session of its own, so it can be found only while the runner lives."""
        if self._process.poll() is not None:
            return
        # Frozen, it starts nothing between the look and the signal.
        with suppress(psutil.NoSuchProcess):
            (first := self._first()).suspend()
            self._descendants += first.children(recursive=True)
            first.send_signal(number)
            first.resume()

    def _kill_descendants(self) -> None:
        for known in self._descendants:
            with suppress(psutil.NoSuchProcess):
                for process in [*known.children(recursive=True), known]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
