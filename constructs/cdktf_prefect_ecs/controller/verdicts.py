"""Decides what to do about one flow run. It changes nothing itself.

ECS decides whether a run is alive: none is retried or ended while a task of it may still run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from prefect.client.schemas.objects import FlowRun, State

from cdktf_prefect_ecs.controller.history import History, is_task_crash, lost_its_slot
from cdktf_prefect_ecs.controller.tasks import Task
from cdktf_prefect_ecs.failures.classify import Finding, classify_early_exit, classify_message, classify_task
from cdktf_prefect_ecs.failures.stops import OUR_STOP
from cdktf_prefect_ecs.spec.requests import Watch
from cdktf_prefect_ecs.spec.retries import (
    ENDINGS,
    EXHAUSTED,
    FAILED_TO_START,
    HELD,
    HELD_AFTER_STOP,
    RETRY,
    TASK_STOPPED,
)

NOT_NEEDED = OUR_STOP + "its flow run has another task, or needs none"
TOO_SLOW = OUR_STOP + "start.timeout"
_PARENT_SAW_IT = "Its parent may have seen it end, so it is not retried."
_INTERRUPTIONS = ("spot.interrupted", "host.terminated")
_UNEXPLAINED = ("none", "container.exited")


@dataclass(frozen=True)
class Hold:
    finding: Finding


@dataclass(frozen=True)
class Release:
    pass


@dataclass(frozen=True)
class End:
    name: str
    finding: Finding
    note: str = ""


@dataclass(frozen=True)
class Restore:
    state: State[Any]


@dataclass(frozen=True)
class FinishCancelling:
    pass


Verdict = Hold | Release | End | Restore | FinishCancelling


@dataclass(frozen=True, kw_only=True)
class Case:
    run: FlowRun
    history: History
    tasks: Sequence[Task]
    """All of the run's that we know of, stopped ones too."""
    watch: Watch
    now: datetime
    read_log: Callable[[Task], list[str]]
    unchanged_since: Callable[[int | None], datetime | None]
    """Of the automation that holds on that rung, or with None the one that releases. None if it is off or absent."""

    def tasks_to_stop(self) -> list[tuple[Task, str]]:
        state, history = self.history.state, self.history
        live = [task for task in self.tasks if not (task.is_stopping or history.is_spent(task))]
        live.sort(key=lambda task: (-task.progress, task.time("createdAt")))
        # Prefect lets a late task take a run from any state to Running, even from Completed.
        is_over = (state.is_final() and not state.is_crashed()) or state.is_cancelling() or state.name in ENDINGS
        if is_over or state.name == HELD_AFTER_STOP or history.overwritten or self._revived_child:
            return [(task, NOT_NEEDED) for task in live if not history.may_run_the_flow(task)]
        if state.is_pending() and self._age(history.attempt[0]) > self.watch.timings.start_timeout_seconds:
            return [(task, TOO_SLOW) for task in live]
        return [(task, NOT_NEEDED) for task in live[1:] if not history.may_run_the_flow(task)]

    def verdict(self) -> Verdict | None:
        state, history = self.history.state, self.history
        if overwritten := history.overwritten:
            return Restore(overwritten)
        if any(not task.is_stopped for task in self.tasks):
            return None
        if crash := self._revived_child:
            return End(FAILED_TO_START, classify_message(crash.message or ""), _PARENT_SAW_IT)
        if state.name == HELD_AFTER_STOP:
            return Release() if self._age(state) >= self.watch.timings.retry_delay_seconds else None
        if (crash := history.submission_crash) and (state is crash or state.name == HELD):
            # The automations own this crash. We end what they should not retry, and release what they forgot.
            verdict = self._for_unstarted(classify_message(crash.message or ""))
            return verdict if isinstance(verdict, End) else Release() if self._is_overdue else None
        if state.is_cancelling():
            was_held = any(each.name == HELD for each in history.attempt)
            return FinishCancelling() if was_held or self._last_task or self._is_stuck else None
        if lost_its_slot(state):
            return self._for_unstarted(Finding.of("start.slot-lost"))
        if state.is_pending() or state.is_running() or is_task_crash(state) or self._waits_in_its_task:
            return self._for_started() if history.has_started else self._for_start_failure()
        return None

    def _for_start_failure(self) -> Verdict | None:
        task = self._last_task
        if task is None:
            return self._for_unstarted(Finding.of("start.no-task")) if self._is_stuck else None
        finding = classify_task(task.described)
        if finding.cause.id in _UNEXPLAINED:
            finding = classify_early_exit(self.read_log(task))
        return self._for_unstarted(finding)

    def _for_unstarted(self, finding: Finding) -> Hold | End:
        # No code has run, so trying again is safe even when the cause is not known.
        if finding.may_pass:
            return self._retry(finding, otherwise=FAILED_TO_START)
        return End(FAILED_TO_START, finding)

    def _for_started(self) -> Verdict | None:
        task, has_crashed = self._last_task, self.history.state.is_crashed()
        if task is None:
            # A run that no worker submitted is running somewhere else.
            was_submitted = any(state.name == "Submitting" for state in self.history.attempt)
            is_lost = self._is_stuck and not has_crashed and (was_submitted or self.run.infrastructure_pid)
            return End(TASK_STOPPED, Finding.of("task.gone")) if is_lost else None
        finding = classify_task(task.described)
        if finding.cause.id == "none":
            return None if has_crashed else End(TASK_STOPPED, Finding.of("container.exited", finding.evidence))
        if finding.cause.id in _INTERRUPTIONS and self.watch.retries.rerun_interrupted:
            return self._retry(finding, otherwise=TASK_STOPPED)
        return End(TASK_STOPPED, finding, "Its code had started, so it is not run again.")

    def _retry(self, finding: Finding, *, otherwise: str) -> Hold | End:
        if self.run.deployment_id is None:
            return End(otherwise, finding, "Prefect cannot reschedule a run that has no deployment.")
        if self.run.parent_task_run_id and any(state.is_final() for state in self.history.attempt):
            return End(otherwise, finding, _PARENT_SAW_IT)
        if self.history.retries >= self.watch.retries.limit:
            return End(EXHAUSTED, finding, f"It was retried {self.history.retries} times.")
        return Hold(finding)

    @property
    def _last_task(self) -> Task | None:
        """The stopped task that explains this attempt."""
        candidates = [
            task
            for task in self.tasks
            if not self.history.is_spent(task)
            and task.described.get("stoppedReason") != NOT_NEEDED
            and (task.has_started or not self.history.has_started)
        ]
        return max(candidates, key=lambda task: task.time("stoppedAt"), default=None)

    @property
    def _revived_child(self) -> State[Any] | None:
        """The crash of a child that the automations have released: their triggers cannot tell children apart."""
        state = self.history.state
        is_waiting = state.name == RETRY or (state.is_pending() and not self.history.has_started)
        return self.history.retried_crash if self.run.parent_task_run_id and is_waiting else None

    @property
    def _waits_in_its_task(self) -> bool:
        """Between a flow's own retries the run is Scheduled, but no worker will ever take it."""
        return self.history.state.name == "AwaitingRetry" and self.run.empirical_policy.retry_type == "in_process"

    @property
    def _is_stuck(self) -> bool:
        return self._age(self.history.state) > self.watch.timings.stuck_seconds

    @property
    def _is_overdue(self) -> bool:
        """An automation that is only late still acts, even on a completed run. So we wait while one may be coming."""
        late_by = self._age(self.history.state) - self.watch.timings.overdue_seconds
        return late_by > 0 and (late_by > self.watch.timings.automation_lag_seconds or not self._automation_is_due)

    @property
    def _automation_is_due(self) -> bool:
        # An update drops an automation's timers and counts.
        state, crashes = self.history.state, self.history.submission_crashes
        if state.name == HELD:
            since, armed = self.unchanged_since(None), state
        elif len(crashes) <= self.watch.retries.limit:
            since, armed = self.unchanged_since(len(crashes)), crashes[0]
        else:
            return False
        return since is not None and since < armed.timestamp

    def _age(self, state: State[Any]) -> float:
        return (self.now - state.timestamp).total_seconds()
