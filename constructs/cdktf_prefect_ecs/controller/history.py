"""What a flow run's states say about its attempts."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import Any

from prefect.client.schemas.objects import State

from cdktf_prefect_ecs.controller.tasks import Task
from cdktf_prefect_ecs.spec.retries import ENDINGS, HELD, HELD_AFTER_STOP, RETRY, SUBMISSION_CRASHES

_CLOCKS_APART = timedelta(seconds=10)
_SLOT_LOST = "Deployment concurrency slot lost during provisioning"
# What the observer, and then the runner and the engine inside the task, write. A person's words are none of these.
_REPORTED_CRASHES = (
    "ECS task failed to start",
    "The following containers stopped",
    "Process exited with status code",
    "Flow run process",
    "Flow run could not start",
    "Execution was ",
)


def is_submission_crash(state: State[Any]) -> bool:
    return state.is_crashed() and (state.message or "").startswith(SUBMISSION_CRASHES)


def is_task_crash(state: State[Any]) -> bool:
    return state.is_crashed() and (state.message or "").startswith(_REPORTED_CRASHES)


def lost_its_slot(state: State[Any]) -> bool:
    return state.is_cancelled() and (state.message or "").startswith(_SLOT_LOST)


def _overwrites(step: State[Any], before: State[Any]) -> bool:
    """Prefect has no compare-and-set, and a busy server runs an automation's action late, or twice."""
    is_settled = before.is_cancelling() or (before.is_final() and not (before.is_crashed() or lost_its_slot(before)))
    if step.name == HELD_AFTER_STOP:
        return is_settled
    return step.name in (HELD, RETRY) and (is_settled or before.is_running())


class History:
    def __init__(self, states: Sequence[State[Any]]) -> None:
        first, *later = sorted(states, key=lambda state: state.timestamp)
        self.state = later[-1] if later else first
        self.overwritten: State[Any] | None = None
        """A state that a hold or a release replaced by mistake, and that has not been put back."""
        self._states = states = [first]
        for state in later:
            if state.is_running() or (state.is_final() and not state.is_crashed()):
                self.overwritten = None
            elif _overwrites(state, states[-1]):
                self.overwritten = states[-1]
            # What came of such a mistake is no attempt.
            if self.overwritten is None:
                states.append(state)
        steps = enumerate(pairwise(states), start=1)
        taken = [index for index, (before, after) in steps if after.is_pending() and not before.is_pending()]
        self.attempt = states[max(taken, default=0) :]
        """The states since a worker last took the run."""

    @property
    def has_started(self) -> bool:
        """Whether this attempt got as far as the flow's code."""
        return any(state.is_running() for state in self.attempt)

    @property
    def retries(self) -> int:
        # An automation's action can run twice.
        return sum(after.name == RETRY and not before.is_scheduled() for before, after in pairwise(self._round))

    @property
    def retried_crash(self) -> State[Any] | None:
        """A crash after which the run was released again."""
        releases = [state.timestamp for state in self._round if state.name == RETRY]
        return next(
            (state for state in self._round if state.is_crashed() and releases and state.timestamp < releases[-1]), None
        )

    @property
    def _round(self) -> list[State[Any]]:
        """The states since the run's schedule, or a person, last set it going."""
        starts = [
            index
            for index, (before, after) in enumerate(pairwise(self._states), start=1)
            if after.is_scheduled() and after.name != RETRY and not before.is_scheduled()
        ]
        return self._states[max(starts, default=0) :]

    @property
    def submission_crash(self) -> State[Any] | None:
        return next(filter(is_submission_crash, reversed(self.attempt)), None)

    @property
    def submission_crashes(self) -> list[State[Any]]:
        """Those of every attempt, as the automations count them."""
        return list(filter(is_submission_crash, self._states))

    @property
    def was_ended(self) -> bool:
        return any(state.name in ENDINGS for state in self.attempt)

    def may_run_the_flow(self, task: Task) -> bool:
        """A container takes seconds to load Prefect and the code, and the run turns Running only then."""
        return task.has_started and any(
            state.is_running() and state.timestamp > task.time("startedAt") - _CLOCKS_APART for state in self._states
        )

    def is_spent(self, task: Task) -> bool:
        """Whether the task belongs to an earlier attempt: it had stopped, or had run the flow, before this one."""
        began = self.attempt[0].timestamp
        if task.is_stopped and task.time("stoppedAt") < began:
            return True
        created = task.time("createdAt")
        return task.has_started and any(
            state.is_running() and created <= state.timestamp < began for state in self._states
        )
