"""Gives a container the read-only root that it declares, with bubblewrap."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

BUBBLEWRAP_VARIABLE = "SANDBOX_BUBBLEWRAP"
"""The program's path, where it works."""
_READ_ONLY = ("--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL")


def working_bubblewrap(programs: Path) -> str | None:
    """It needs Linux, and leave to make namespaces."""
    program = shutil.which("bwrap", path=programs)
    works = program and not subprocess.run([program, *_READ_ONLY, "true"], capture_output=True, check=False).returncode
    return program if works else None


def confinement(volumes: Sequence[Path]) -> list[str]:
    """What goes before a command so that it can write only to these. Nothing, where bubblewrap does not work."""
    if not (program := os.environ.get(BUBBLEWRAP_VARIABLE)):
        return []
    return [program, *_READ_ONLY, *(word for each in map(str, volumes) for word in ("--bind", each, each)), "--"]
