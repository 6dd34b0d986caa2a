"""`python -m sandbox`"""

import shutil
import signal
import sys

import click
from filelock import FileLock, Timeout

from sandbox.demo import Demo
from sandbox.local import ROOT
from sandbox.processes import SandboxError


@click.group()
def main() -> None:
    """A local AWS and Prefect to deploy into."""
    # However we are ended, the servers must be stopped.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@main.command()
@click.option("--keep", is_flag=True, help="Stay up afterwards, until Ctrl-C.")
def demo(keep: bool) -> None:
    """Deploy the production stack and send a burst of flow runs through it."""
    folder = ROOT / ".sandbox"
    try:
        with FileLock(ROOT / ".tools" / "sandbox.lock", timeout=0):
            if folder.exists():
                shutil.rmtree(folder)
            all_completed = Demo(folder).run(keep=keep)
    except Timeout:
        raise click.ClickException("This checkout's sandbox is already up. Stop it with Ctrl-C first.") from None
    except SandboxError as error:
        raise click.ClickException(f"{error}\nThe logs are in {folder / 'logs'}.") from None
    sys.exit(0 if all_completed else 1)


if __name__ == "__main__":
    main()
