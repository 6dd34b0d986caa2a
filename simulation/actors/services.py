"""The server's background services, after prefect/server/services."""

from collections.abc import Callable
from math import inf

from simulation.clock import seconds_of
from simulation.prefect_model.records import FINAL, LEASE, Json, Run, state
from simulation.world import World

_LATE_SECONDS, _CANCELLING_SECONDS, _LOOP_SECONDS = 15, 300, 5
_ZOMBIE_SECONDS, _LEAK_SECONDS = 540, 600


class Services:
    def __init__(self, world: World) -> None:
        self._world, self._clock, self._server = world, world.clock, world.server
        world.server.orchestration.on_lease.append(lambda lease: self._clock.spawn(self._repossess, lease))
        world.server.on_state.append(self._hear)
        for window in world.schedule.windows:
            if window.trouble == "prefect-restarts":
                self._clock.spawn(self._restart, after=window.start, background=True)
        if world.schedule.detects_zombies:
            self._clock.spawn(self._detect_zombies, background=True)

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
                self._world.leaked_leases += leases[lease][1] > self._last_held(lease) + _LEAK_SECONDS
                self._post(f"/services/repossess/{lease}")
            self._clock.sleep(15)

    def _last_held(self, lease: str) -> float:
        """When the last run that names it ended. Infinite while one goes on."""
        holders = [
            run
            for run in self._server.runs.values()
            if any(lease == each["state_details"][LEASE] for each in run.states)
        ]
        ends = (seconds_of(run.state["timestamp"]) if run.state["type"] in FINAL else inf for run in holders)
        return max(ends, default=inf)

    def _restart(self) -> None:
        """A server that keeps its leases in memory loses them, and goes on counting their slots."""
        for lease in list(self._server.orchestration.leases):
            self._world.note("a restart loses a lease", "a lease lost in a restart")
            for run in self._server.runs.values():
                if run.deployment and run.state["state_details"][LEASE] == lease and run.state["type"] != "RUNNING":
                    self._world.forgotten_leases[run.deployment.id] += 1
            self._post(f"/services/lose_lease/{lease}")

    def _detect_zombies(self) -> None:
        """The automation in Prefect's documentation."""
        crash = {"state": state("CRASHED", message="Flow run marked as crashed due to missing heartbeats.")}
        judged: set[tuple[str, float]] = set()
        while True:
            self._clock.sleep(30)
            for id, at in list(self._server.heartbeats.items()):
                is_silent = (
                    seconds_of(self._server.runs[id].state["timestamp"]) <= at < self._clock.now - _ZOMBIE_SECONDS
                )
                if is_silent and (id, at) not in judged and not self._world.has("prefect-away"):
                    judged.add((id, at))
                    self._world.covered["a zombie's crash"] += 1
                    self._server.answer("a person's automation", "POST", f"/flow_runs/{id}/set_state", crash)

    def _post(self, path: str, body: Json | None = None) -> None:
        self._server.answer("the server", "POST", path, body)
