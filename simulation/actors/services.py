"""The server's background services, after prefect/server/services."""

from collections.abc import Callable

from simulation.clock import seconds_of
from simulation.prefect_model.records import FINAL, LEASE, Json, Run, state
from simulation.world import World

_LATE_SECONDS, _CANCELLING_SECONDS, _LOOP_SECONDS = 15, 300, 5


class Services:
    def __init__(self, world: World) -> None:
        self._world, self._clock, self._server = world, world.clock, world.server
        self._watched_leases: set[str] = set()
        world.server.on_state.append(self._hear)

    def _hear(self, run: Run, author: str) -> None:
        current, details = run.state, run.state["state_details"]
        if current["name"] == "Scheduled":
            late = max(seconds_of(details["scheduled_time"]), self._clock.now) + _LATE_SECONDS
            self._unless_left(run, late, lambda: self._post(f"/services/mark_late/flow_runs/{run.id}"))
        if current["type"] == "PAUSED" and details["pause_timeout"]:
            expiry = seconds_of(details["pause_timeout"])
            self._unless_left(run, expiry, lambda: self._post(f"/services/expire_pause/flow_runs/{run.id}"))
        if current["type"] == "CANCELLING":
            body = {"state": state("CANCELLED", message="Flow run cancellation timed out.")}
            timeout = self._clock.now + _CANCELLING_SECONDS
            self._unless_left(run, timeout, lambda: self._post(f"/flow_runs/{run.id}/set_state", body))
        if current["type"] == "CANCELLED" and run.id in self._world.accounts:
            self._unless_left(run, self._clock.now + 15, lambda: self._cancel_subflows(run))
        if details[LEASE] and details[LEASE] not in self._watched_leases:
            self._watched_leases.add(details[LEASE])
            self._clock.spawn(self._repossess, details[LEASE])

    def _unless_left(self, run: Run, at: float, step: Callable[[], None]) -> None:
        current = run.state

        def check() -> None:
            self._world.wait_out("prefect-away")
            if run.state is current:
                step()

        self._clock.spawn(check, after=max(0, at - self._clock.now) + _LOOP_SECONDS, background=True)

    def _cancel_subflows(self, parent: Run) -> None:
        body = {"state": state("CANCELLED", message="The parent flow run was cancelled."), "force": True}
        for subflow in list(self._world.accounts[parent.id].subflows):
            self._clock.sleep(0)
            if subflow.state["type"] not in FINAL:
                self._post(f"/flow_runs/{subflow.id}/set_state", body)

    def _repossess(self, lease: str) -> None:
        leases = self._server.orchestration.leases
        while lease in leases:
            if leases[lease][1] + 1 < self._clock.now and not self._world.has("prefect-away"):
                self._world.note("a lease lapses", "a lapsed lease")
                self._world.leases_revoked_by[lease] = "its expiry"
                self._post(f"/services/repossess/{lease}")
            self._clock.sleep(15)

    def _post(self, path: str, body: Json | None = None) -> None:
        self._server.answer("the server", "POST", path, body)
