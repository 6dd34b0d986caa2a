"""Plays a flow's container. Its command runs for real, as far as `prefect`. Then this acts as the runner and engine do.

Its environment says what the flow does: STAND_IN_SECONDS, STAND_IN_MEMORY_MIB, STAND_IN_CHILD (a deployment to run
and wait for), and STAND_IN_FAILS (1 to raise after its work). As in the real flows, UNTIL is a file to wait for, and
LEDGER a file for its side effects.
"""

import os
import signal
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from sandbox.aws.backend import Json
from sandbox.aws.process import Process
from sandbox.aws.stand_in_client import Client, StoppedError

_TERMINATED, _KILLED = 128 + signal.SIGTERM, 128 + signal.SIGKILL
_BIN = Path(__file__).with_name("stand_in_bin")
_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
_TICK_SECONDS = 0.5


class _CancelledError(Exception):
    """The runner saw the run in Cancelling."""


class _AbortedError(Exception):
    """Prefect aborted a transition, or paused the run. The engine ends without an error."""


class StandIn:
    """Uses only what the task was given, so a wrong address or secret fails as it would for a real flow."""

    def __init__(self, command: list[str], environment: dict[str, str], folder: Path, memory_mib: int) -> None:
        self._given, self._memory_mib, self._folder = environment, memory_mib, folder
        self._run = environment["PREFECT__FLOW_RUN_ID"]
        self._stopped, self._is_killed = threading.Event(), False
        self._next_heartbeat_at = 0.0
        self._lines: list[str] = []
        self.ran_out_of_memory = False
        path = os.pathsep.join([str(_BIN), environment.get("PATH", os.environ["PATH"])])
        self._command = Process(command, environment | {"PATH": path}, folder)

    def wait(self) -> int:
        code = self._command.wait()
        if code or not (self._folder / "prefect-arguments").exists():
            return code
        # The command may have changed what `prefect` trusts. Only comments in such a file can be other than ASCII.
        roots = self._folder / "prefect-roots"
        self._client = Client(self._given, self._stopped, roots.read_text("ascii", "ignore") if roots.exists() else "")
        try:
            return self._execute()
        except StoppedError:
            return _KILLED if self._is_killed else self._on_sigterm()
        except httpx.HTTPError as error:
            self._lines.append(f"httpx.{type(error).__name__}: {error}")
            return 1

    def stop(self, grace_seconds: float) -> None:
        self._is_killed = not grace_seconds
        self._stopped.set()
        self._command.stop(grace_seconds)

    def probe(self, command: list[str]) -> bool:
        return True

    def last_lines(self) -> list[str]:
        return self._command.last_lines() + self._lines

    def _execute(self) -> int:
        run = self._client.call("GET", f"/flow_runs/{self._run}")
        with suppress(_AbortedError):
            try:
                if run["state_type"] == "CANCELLING":
                    raise _CancelledError
                if run["state_type"] != "CANCELLED":
                    self._run_engine(run["empirical_policy"])
            except _CancelledError:
                self._propose("CANCELLED")
            except MemoryError:
                self.ran_out_of_memory = True
                return _KILLED
        return 0

    def _run_engine(self, policy: Json) -> None:
        # The engine writes back the whole policy that it read, with the flow's own settings in the gaps.
        gaps = {name: 0 for name in ("retries", "retry_delay") if policy.get(name) is None}
        self._client.call("PATCH", f"/flow_runs/{self._run}", {"empirical_policy": policy | gaps})
        while (state := self._propose("RUNNING")) == "PENDING":
            self._client.sleep(0.2)
        while state == "RUNNING":
            failure = self._run_flow()
            state = self._propose("FAILED", failure) if failure else self._propose("COMPLETED")
            if not (failure and state == "SCHEDULED"):
                return
            state = self._propose("RUNNING")

    def _run_flow(self) -> str | None:
        """The flow's own code. Returns why it failed, if it did."""
        self._next_heartbeat_at = 0
        self._record("began")
        if int(self._given.get("STAND_IN_MEMORY_MIB", 0)) > self._memory_mib:
            raise MemoryError
        child = self._run_child(self._given["STAND_IN_CHILD"]) if "STAND_IN_CHILD" in self._given else "COMPLETED"
        self._work(float(self._given.get("STAND_IN_SECONDS", 1)))
        while "UNTIL" in self._given and not Path(self._given["UNTIL"]).exists():
            self._work(_TICK_SECONDS)
        self._record("finished")
        if self._given.get("STAND_IN_FAILS") == "1":
            return "Flow run encountered an exception: RuntimeError: The flow failed."
        return None if child == "COMPLETED" else "Its child did not complete."

    def _work(self, seconds: float) -> None:
        done_at = time.monotonic() + seconds
        while (now := time.monotonic()) < done_at:
            if now >= self._next_heartbeat_at:
                self._next_heartbeat_at = now + float(self._given.get("PREFECT_FLOWS_HEARTBEAT_FREQUENCY", 180))
                threading.Thread(target=self._send_heartbeat, daemon=True).start()
            if self._run in self._client.server.cancelling_runs():
                raise _CancelledError
            self._client.sleep(min(_TICK_SECONDS, done_at - now))

    def _send_heartbeat(self) -> None:
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "prefect.flow-run.heartbeat",
            "resource": {"prefect.resource.id": f"prefect.flow-run.{self._run}"},
        }
        with suppress(httpx.HTTPError, StoppedError):
            self._client.call("POST", "/events", [event])

    def _propose(self, type: str, message: str | None = None, name: str | None = None) -> str:
        """Returns the type of the state that Prefect chose."""
        details = {"flow_run_id": self._run, "transition_id": str(uuid.uuid4())}
        state = {"type": type, "name": name or type.title(), "message": message, "state_details": details}
        path = f"/flow_runs/{self._run}/set_state"
        while (result := self._client.call("POST", path, {"state": state}))["status"] == "WAIT":
            self._client.sleep(result["details"]["delay_seconds"])
        if result["status"] == "ABORT" or result["state"]["type"] == "PAUSED":
            raise _AbortedError
        return str(result["state"]["type"])

    def _run_child(self, deployment: str) -> str:
        """As `run_deployment` does: it returns at the first final state that it sees."""
        body = {"flow_run_id": self._run, "task_key": "run_deployment", "dynamic_key": uuid.uuid4().hex}
        link = {"parent_task_run_id": self._client.call("POST", "/task_runs/", body)["id"]}
        child = self._client.call("POST", f"/deployments/{deployment}/create_flow_run", link)
        while child["state_type"] not in _FINAL:
            self._work(_TICK_SECONDS)
            child = self._client.call("GET", f"/flow_runs/{child['id']}")
        return str(child["state_type"])

    def _on_sigterm(self) -> int:
        """Only the runner gets the signal. By default it dies, and leaves the run as it is."""
        behaviour = self._given.get("PREFECT_FLOW_RUN_EXECUTE_SIGTERM_BEHAVIOR")
        if behaviour == "reschedule":
            self._stopped.clear()
            with suppress(_AbortedError, StoppedError, httpx.HTTPError):
                self._propose("SCHEDULED", name="AwaitingRetry")
            return 0
        return 1 if behaviour == "relinquish" else _TERMINATED

    def _record(self, step: str) -> None:
        self._client.sleep(0)
        if "LEDGER" in self._given:
            with Path(self._given["LEDGER"]).open("a", encoding="utf-8") as ledger:
                ledger.write(f"{self._run} {step} {time.time()}\n")
