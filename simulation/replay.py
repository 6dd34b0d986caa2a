"""Holds the model of Prefect to the real server."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

_ROOT = Path(__file__).parent.parent


def disagreements(recordings: Sequence[Sequence[str]], *, on_newest: bool = False) -> list[str | None]:
    """For each schedule's exchanges, the first one that Prefect answers differently."""
    with tempfile.TemporaryDirectory() as home:
        settings = {
            "PREFECT_HOME": home,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db",
            "PREFECT_LOGGING_LEVEL": "CRITICAL",
        }
        outside = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        answers = subprocess.run(
            [
                _ROOT / ".tools" / ("newest" if on_newest else "sandbox") / "bin" / "python",
                "-m",
                "simulation.real_server",
            ],
            input="".join(f"[{','.join(exchanges)}]\n" for exchanges in recordings),
            capture_output=True,
            text=True,
            cwd=_ROOT,
            env=outside | settings,
        )
    if answers.returncode:
        raise RuntimeError(f"Prefect's server could not replay the schedules:\n{answers.stderr[-4000:]}")
    return [json.loads(line) for line in answers.stdout.splitlines()]
