"""Real flows that write down each time that their code begins."""

import os
import time
from pathlib import Path

import prefect
from prefect import flow
from prefect.runtime import flow_run


@flow
def succeed() -> None:
    """It goes on until the file that UNTIL names exists."""
    _begin()
    while "UNTIL" in os.environ and not Path(os.environ["UNTIL"]).exists():
        time.sleep(0.5)


@flow
def fail() -> None:
    _begin()
    raise ValueError("The flow's own mistake.")


def _begin() -> None:
    with Path(os.environ["LEDGER"]).open("a", encoding="utf-8") as ledger:
        ledger.write(f"{flow_run.id} began {prefect.__version__}\n")
