"""`python -m sandbox`"""

import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click
from filelock import FileLock, Timeout

from sandbox.demo import Demo
from sandbox.drills.catalogue import DRILLS, rounds_of
from sandbox.drills.session import play_all
from sandbox.local import ROOT
from sandbox.processes import SandboxError

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.group()
def main() -> None:
    """A local AWS and Prefect to deploy into."""
    # However we are ended, the servers must be stopped.
    for number in _ENDINGS:
        signal.signal(number, _interrupt_once)


def _interrupt_once(*_: object) -> None:
    # `timeout` sends its signal twice, and a second interrupt would cut the servers' shutdown short.
    for number in _ENDINGS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


@main.command()
@click.option("--keep", is_flag=True, help="Stay up afterwards, until Ctrl-C.")
def demo(keep: bool) -> None:
    """Deploy the production stack and send a burst of flow runs through it."""
    _in_fresh_folder(lambda folder: Demo(folder).run(keep=keep))


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(list(DRILLS)), metavar="[DRILL]...")
@click.option("--sqlite", is_flag=True, help="Give Prefect its default database in place of Postgres.")
@click.option("--seed", default=1, show_default=True, help="Decides the order and the targets of the faults in chaos.")
def drills(names: tuple[str, ...], sqlite: bool, seed: int) -> None:
    """Play the named failure drills, or all of them."""
    _in_fresh_folder(lambda folder: play_all(rounds_of(names), folder, postgres=not sqlite, seed=seed))


def _in_fresh_folder(succeeds: Callable[[Path], bool]) -> None:
    folder = ROOT / ".sandbox"
    try:
        with FileLock(ROOT / ".tools" / "sandbox.lock", timeout=0):
            if folder.exists():
                shutil.rmtree(folder)
            succeeded = succeeds(folder)
    except Timeout:
        raise click.ClickException("This checkout's sandbox is already up. Stop it with Ctrl-C first.") from None
    except SandboxError as error:
        raise click.ClickException(f"{error}\nThe logs are in {folder / 'logs'}.") from None
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
