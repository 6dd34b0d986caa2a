"""Runs of the flows in tests/flows/ledger.py, and what they wrote down."""

from sandbox import runs
from sandbox.local import ROOT


class Ledger:
    def __init__(self, client, folder):
        self._client, self._file = client, folder / "ledger"
        self._file.touch()

    def submit(self, name, pool, flow="succeed", env=None, **more):
        env = {"LEDGER": str(self._file), **(env or {})}
        deployment = runs.create_deployment(
            self._client, name, pool, flow=flow, file=ROOT / "tests" / "flows" / "ledger.py", env=env, **more
        )
        return runs.submit(self._client, deployment)[0]

    def beginnings(self, run):
        """One entry for each time that the run's code began. A real flow's is its version of Prefect."""
        lines = [line.split() for line in self._file.read_text().splitlines()]
        return [detail for id, step, detail in lines if (id, step) == (str(run), "began")]
