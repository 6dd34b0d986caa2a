"""Runs a task's container: as a real process, or as a light stand-in."""

from pathlib import Path
from typing import Protocol

from sandbox.aws.process import Process
from sandbox.aws.stand_in import StandIn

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
        return StandIn(command, environment, folder, memory_mib)
    return Process(command, environment, folder)
