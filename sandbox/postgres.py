"""A Postgres server for Prefect, which the drills' load needs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.processes import SandboxError, free_port


@contextmanager
def postgres(programs: Path) -> Iterator[str]:
    """Yields the URL of an empty database."""
    # Postgres refuses to run as root, and another user cannot enter root's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="sandbox-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "--pgdata", f"{folder}/data", *arguments]
            try:
                result = subprocess.run(
                    command, user=user, cwd=folder, env={"LANG": "C"}, capture_output=True, text=True
                )
            except PermissionError:
                raise SandboxError(
                    f"The user {user} cannot read {programs}. Move the checkout, or do not run as root."
                ) from None
            if result.returncode:
                raise SandboxError(f"Postgres's {program} failed:\n{result.stderr}")

        port = free_port()
        settings = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c jit=off"
        run("initdb", "--username=prefect", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", settings)
        try:
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
