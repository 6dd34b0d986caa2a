"""One drill on one set-up: its runs, and the count of what became of them."""

import time
import uuid
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort

from cdktf_prefect_ecs.controller.connection import every
from cdktf_prefect_ecs.spec.job_template import FLOW_RUN_TAG
from sandbox import runs
from sandbox.aws.backend import Json
from sandbox.drills.arena import Arena
from sandbox.drills.outcome import Outcome
from sandbox.drills.setups import Ours, SetUp
from sandbox.processes import wait_for

# Longer than any wait of the set-up's own, so what has not moved by then never will.
_QUIET_SECONDS, _QUIET_WITH_CONTROLLER = 35, 100


class Trial:
    def __init__(self, arena: Arena, client: SyncPrefectClient, setup: SetUp, pool: str) -> None:
        self.arena, self.client, self.setup, self.pool = arena, client, setup, pool
        self.is_ours = isinstance(setup, Ours)
        self.has_controller = isinstance(setup, Ours) and setup.controller
        self.bound: float | None = None
        self.may_rerun = False
        """Set when the pool has opted in to rerunning interrupted flows. Then only finishing twice counts."""
        self.wants_timeline = False
        self.notes: list[str] = []
        self.unmet: list[str] = []
        self._id = uuid.uuid4().hex[:6]
        self._ledger = arena.sandbox.folder / f"ledger-{self._id}"
        self._ledger.touch()
        self._doom: dict[UUID, str | None] = {}
        self._started = time.time()

    def deployment(
        self,
        seconds: float = 4,
        *,
        pool: str | None = None,
        env: Json | None = None,
        doomed_by: str | None = None,
        **settings: Any,
    ) -> UUID:
        env = {"STAND_IN_SECONDS": str(seconds), "LEDGER": str(self._ledger), **(env or {})}
        name, settings = f"{self._id}-{len(self._doom)}", {"image": self.arena.stand_in, **settings}
        deployment = runs.create_deployment(self.client, name, pool or self.pool, env=env, **settings)
        self._doom[deployment] = doomed_by
        return deployment

    def submit(self, *batches: tuple[UUID, int]) -> list[UUID]:
        """Make all the runs due at one moment, which is when the clock starts."""
        with runs.all_at_once(self.client, self.pool):
            ids = [id for deployment, count in batches for id in runs.submit(self.client, deployment, count)]
        self._started = time.time()
        return ids

    def count(self, *types: str) -> int:
        return self.client.count_flow_runs(flow_run_filter=self._ours(state={"type": {"any_": types}}))

    def tasks(self, status: str, count: int, deployment: UUID | None = None) -> list[Json]:
        """Wait for so many tasks to be in a status."""

        def enough() -> list[Json] | None:
            found = [
                task
                for task in self.arena.flow_tasks()
                if task["lastStatus"] == status
                and (not deployment or task["tags"]["prefect.io/deployment-id"] == str(deployment))
            ]
            return found[:count] if len(found) >= count else None

        return wait_for(f"{count} tasks to be {status}", enough, interval=0.1)

    def expect(self, what: str, check: Callable[[], object], *, seconds: float = 60) -> None:
        give_up = time.monotonic() + seconds
        while not (met := check()) and time.monotonic() < give_up:
            time.sleep(0.5)
        (self.notes if met else self.unmet).append(what)

    def steps(self, step: str) -> Counter[str]:
        """How often each run's flow has begun, or finished."""
        entries = (line.split() for line in self._ledger.read_text(encoding="utf-8").splitlines())
        return Counter(run for run, logged, _ in entries if logged == step)

    def read_runs(self) -> list[FlowRun]:
        return list(every(partial(self.client.read_flow_runs, flow_run_filter=self._ours(), sort=FlowRunSort.ID_DESC)))

    def finish(self, drill: str) -> Outcome:
        was_cut_short = self._wait_for_the_end()
        found, alive = self.read_runs(), {task["tags"][FLOW_RUN_TAG] for task in self.arena.flow_tasks()}
        states = [(run, run.state) for run in found if run.state]
        unfinished = [(run, state) for run, state in states if not state.is_final()]
        doom = {run.id: cause for run in found if run.deployment_id and (cause := self._doom[run.deployment_id])}
        in_slots = [run for run, state in unfinished if state.is_pending() or state.is_running()]
        last_end = max((state.timestamp.timestamp() for _, state in states), default=self._started)
        return Outcome(
            drill=drill,
            setup=self.setup.label,
            runs=len(found),
            completed=sum(state.is_completed() for _, state in states),
            lost=sum(state.is_final() and not state.is_completed() and run.id not in doom for run, state in states),
            twice=sum(count > 1 for count in self.steps("finished" if self.may_rerun else "began").values()),
            stuck=0 if was_cut_short else len(unfinished),
            leaked=0 if was_cut_short else sum(str(run.id) not in alive for run in in_slots),
            waiting=len(unfinished) if was_cut_short else 0,
            doomed=len(doom),
            explained=sum(f"[{doom[run.id]}]" in (state.message or "") for run, state in states if run.id in doom),
            seconds=None if unfinished else last_end - self._started,
            bound=self.bound,
            notes=self.notes,
            unmet=self.unmet,
            timeline=self._timeline(found) if self.wants_timeline else [],
        )

    def clean_up(self) -> None:
        for run in self.read_runs():
            if run.state and (not run.state.is_final() or (self.is_ours and run.state_name == "Crashed")):
                # Not cancelled: for a day, Prefect goes over each cancelled run again, which slows later drills.
                self.client.delete_flow_run(run.id)

    def _wait_for_the_end(self) -> bool:
        """Wait until all runs have ended, or none moves. True if the trial took too long for either."""
        # With our set-up, a plain crash is not yet the end.
        may_return = ["Crashed"] if isinstance(self.setup, Ours) and self.setup.automations else []
        open_ended = self._ours(
            state={
                "operator": "or_",
                "type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "PAUSED", "CANCELLING"]},
                **({"name": {"any_": may_return}} if may_return else {}),
            }
        )
        quiet = _QUIET_WITH_CONTROLLER if self.has_controller else _QUIET_SECONDS
        # A stock worker takes a whole burst at once, and is busy for a long time before the first run ends.
        deadline = self._started + 1.5 * self.bound if self.bound and not self.is_ours else None
        left, moved_at = None, time.time()
        while now_left := self.client.count_flow_runs(flow_run_filter=open_ended):
            if now_left != left:
                left, moved_at = now_left, time.time()
            if time.time() > (deadline or moved_at + quiet):
                return deadline is not None
            time.sleep(1)
        # A spare task may still be about to run a flow again.
        give_up = time.time() + 15
        while self.arena.flow_tasks() and time.time() < give_up:
            time.sleep(0.5)
        return False

    def _timeline(self, found: list[FlowRun]) -> list[tuple[int, int, int, int]]:
        histories = [self.client.read_flow_run_states(run.id) for run in found]
        points = []
        for second in range(int(time.time() - self._started) + 1):
            moment = datetime.fromtimestamp(self._started + second, UTC)
            now = [max((s for s in states if s.timestamp <= moment), key=lambda s: s.timestamp) for states in histories]
            running, crashed = sum(state.is_running() for state in now), sum(state.is_crashed() for state in now)
            points.append((second, running, sum(not state.is_final() for state in now) - running, crashed))
        return points

    def _ours(self, **criteria: Any) -> FlowRunFilter:
        return FlowRunFilter.model_validate({"deployment_id": {"any_": list(self._doom)}, **criteria})
