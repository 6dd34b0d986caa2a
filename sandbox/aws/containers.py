"""Runs a task's container: as a real process, or as a light stand-in."""

from pathlib import Path
from typing import Protocol

from sandbox.aws.backend import Json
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
    definition: Json, command: list[str], environment: dict[str, str], folder: Path, memory_mib: int
) -> Container:
    if definition["image"].endswith(f":{STAND_IN_TAG}"):
        return StandIn(command, environment, folder, memory_mib)
    volumes = [each["containerPath"] for each in definition.get("mountPoints", []) if not each.get("readOnly")]
    return Process(command, environment, folder, volumes if definition.get("readonlyRootFilesystem") else None)
