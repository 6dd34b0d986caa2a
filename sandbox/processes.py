"""Servers that the sandbox starts, and stops again with all that they started."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import httpx
import psutil

T = TypeVar("T")


class SandboxError(Exception):
    pass


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def wait_for(what: str, check: Callable[[], T | None], *, seconds: float = 120, interval: float = 0.5) -> T:
    give_up = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > give_up:
            raise SandboxError(f"Gave up waiting for {what} after {seconds:.0f} s.")
        time.sleep(interval)
    return result


def wait_for_more(count: int, what: str, read_latest: Callable[[], object]) -> None:
    """Wait until a reading, such as the time of the last heartbeat, has changed `count` times."""
    seen = {read_latest()}

    def has_changed_enough() -> bool:
        seen.add(read_latest())
        return len(seen) > count

    wait_for(f"{count} {what}", has_changed_enough, seconds=60, interval=0.2)


def kill_tree(process: subprocess.Popen[bytes] | subprocess.Popen[str]) -> None:
    if process.poll() is not None:
        return
    _kill_family(psutil.Process(process.pid))
    process.wait()


def kill_server(pid: int) -> None:
    """End a server that this process or another has started, and wait until its port is free."""
    _kill_family(server := psutil.Process(pid))
    wait_for("the server to end", lambda: server.status() == psutil.STATUS_ZOMBIE, interval=0.1)


def _kill_family(root: psutil.Process) -> None:
    # Frozen first, so that it starts nothing new while its children are listed.
    root.suspend()
    family = [*root.children(recursive=True), root]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()


class Server:
    def __init__(
        self, command: Sequence[str | Path], environment: Mapping[str, str], *, log: Path, ready_url: str
    ) -> None:
        self._log, self._ready_url = log, ready_url
        with log.open("ab") as output:
            # A session of its own keeps Ctrl-C from ending it before its children are found.
            self._process = subprocess.Popen(
                command,
                env=environment,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until_ready(self) -> None:
        wait_for(f"{self._ready_url} (see {self._log})", self._is_ready, seconds=180)

    def stop(self) -> None:
        kill_tree(self._process)

    def _is_ready(self) -> bool:
        if self._process.poll() is not None:
            raise SandboxError(f"A server ended while starting:\n{self._log.read_text(errors='replace')[-2000:]}")
        try:
            return httpx.get(self._ready_url, trust_env=False).is_success
        except httpx.TransportError:
            return False
