"""Plays a flow's container, making the same state changes as Prefect's engine.

Its environment says what the flow does: STAND_IN_SECONDS, STAND_IN_MEMORY_MIB, STAND_IN_CHILD (a deployment to run
and wait for), and LEDGER (a file for its side effects).
"""

import signal
import threading
import time
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import State
from prefect.client.schemas.responses import SetStateStatus
from prefect.states import Completed, Failed, Running

_TERMINATED, _KILLED = 128 + signal.SIGTERM, 128 + signal.SIGKILL
_CSRF_TOKEN_SECONDS = 1800
_connecting = threading.Lock()


@cache
def _shared_client(url: str, auth_string: str | None, _period: int) -> SyncPrefectClient:
    client = SyncPrefectClient(url, auth_string=auth_string).__enter__()
    # Gets the CSRF token. Threads that each fetched one would void each other's.
    client.read_work_pools(limit=1)
    return client


class StandIn:
    """Uses only what the task was given, so a wrong address or secret fails as it would for a real flow."""

    def __init__(self, environment: dict[str, str], memory_mib: int) -> None:
        self._given, self._memory_mib = environment, memory_mib
        self._run = uuid.UUID(environment["PREFECT__FLOW_RUN_ID"])
        self._stopped = threading.Event()
        self._lines: list[str] = []
        self.ran_out_of_memory = False

    def wait(self) -> int:
        try:
            return self._execute()
        except httpx.HTTPError as error:
            self._lines.append(f"httpx.{type(error).__name__}: {error}")
            return 1

    def stop(self, grace_seconds: float) -> None:
        self._stopped.set()

    def probe(self, command: list[str]) -> bool:
        return True

    def last_lines(self) -> list[str]:
        return self._lines

    @property
    def _client(self) -> SyncPrefectClient:
        period = int(time.time()) // _CSRF_TOKEN_SECONDS
        with _connecting:
            return _shared_client(self._given["PREFECT_API_URL"], self._given.get("PREFECT_API_AUTH_STRING"), period)

    def _execute(self) -> int:
        state = self._client.read_flow_run(self._run).state
        if (state and (state.is_cancelled() or state.is_cancelling())) or not self._propose(Running()):
            return 0
        self._record("began")
        if int(self._given.get("STAND_IN_MEMORY_MIB", 0)) > self._memory_mib:
            self.ran_out_of_memory = True
            return _KILLED
        succeeded = self._run_child(self._given["STAND_IN_CHILD"]) if "STAND_IN_CHILD" in self._given else True
        if self._stopped.wait(float(self._given.get("STAND_IN_SECONDS", 1))):
            return _TERMINATED
        self._record("finished")
        self._propose(Completed() if succeeded else Failed(message="Its child did not complete."))
        return 0

    def _propose(self, state: State[Any]) -> bool:
        while (result := self._client.set_flow_run_state(self._run, state)).status == SetStateStatus.WAIT:
            if self._stopped.wait(getattr(result.details, "delay_seconds", 1)):
                return False
        return result.status == SetStateStatus.ACCEPT

    def _run_child(self, deployment: str) -> bool:
        """As `run_deployment` does: it returns at the first final state that it sees."""
        body = {"flow_run_id": str(self._run), "task_key": "run_deployment", "dynamic_key": uuid.uuid4().hex}
        link = self._client.request("POST", "/task_runs/", json=body).json()["id"]
        child = self._client.create_flow_run_from_deployment(uuid.UUID(deployment), parent_task_run_id=link).id
        while not self._stopped.wait(0.5):
            if (state := self._client.read_flow_run(child).state) and state.is_final():
                return state.is_completed()
        return False

    def _record(self, step: str) -> None:
        if "LEDGER" in self._given:
            with Path(self._given["LEDGER"]).open("a", encoding="utf-8") as ledger:
                ledger.write(f"{self._run} {step} {time.time()}\n")
