"""Carries out the verdict on a flow run."""

import json
import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from prefect.client.schemas.objects import FlowRun, State, StateDetails, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Scheduled

from cdktf_prefect_ecs.controller import automations, slack
from cdktf_prefect_ecs.controller.history import History
from cdktf_prefect_ecs.controller.metrics import report
from cdktf_prefect_ecs.controller.task_log import last_log_lines
from cdktf_prefect_ecs.controller.tasks import Task, live_tasks
from cdktf_prefect_ecs.controller.verdicts import Case, End, FinishCancelling, Hold, Release, Restore, Verdict
from cdktf_prefect_ecs.controller.watched_pool import WatchedPool, now
from cdktf_prefect_ecs.failures.classify import Finding, classify_message
from cdktf_prefect_ecs.spec.alerts import Metric
from cdktf_prefect_ecs.spec.names import CONTAINER_NAME
from cdktf_prefect_ecs.spec.retries import EXHAUSTED, HELD, HELD_AFTER_STOP, RETRY, hold_automation, release_automation

_MESSAGE_LENGTH, _LOCK_SECONDS = 2000, 120


class Recovery:
    def __init__(self, pool: WatchedPool) -> None:
        self._pool, self._client = pool, pool.client
        self._unchanged_since = cache(self._read_unchanged_since)
        self.start_failures: list[tuple[Finding, float]] = []
        """What has kept runs from starting, and when."""

    def settle(self, run: FlowRun, tasks: list[Task]) -> None:
        # A sweep and an event can reach one run at once. Whichever is second finds the state changed.
        with self._pool.store.lock(f"run/{run.id}", until=time.time() + _LOCK_SECONDS), suppress(ObjectNotFound):
            if not (states := self._client.read_flow_run_states(run.id)):
                return
            history = History(states)
            if run.state is None or run.state.id != history.state.id:
                run = self._client.read_flow_run(run.id)
            case = Case(
                run=run,
                history=history,
                tasks=tasks,
                watch=self._pool.watch,
                now=now(),
                read_log=self._log,
                unchanged_since=self._unchanged_since,
            )
            for task, reason in case.tasks_to_stop():
                self._pool.aws.ecs.stop_task(cluster=self._pool.watch.cluster_arn, task=task.arn, reason=reason)
                print(json.dumps({"run": str(run.id), "stopped": task.arn, "reason": reason}))
            self._note_submission_crash(case)
            if verdict := case.verdict():
                self._carry_out(verdict, case)

    def _carry_out(self, verdict: Verdict, case: Case) -> None:
        match verdict:
            case Hold(finding):
                self._hold(case, finding)
            case End():
                self._end(case, verdict)
            case Release():
                self._set(case, Scheduled(name=RETRY, message="Retrying."))
            case FinishCancelling():
                self._set(case, Cancelled(message="Cancelled, and no task of it is left."))
            case Restore(state):
                self._restore(case, state)

    def _hold(self, case: Case, finding: Finding) -> None:
        # The sweep's list may be a minute old by now, and this is the step that could run a flow twice.
        watch = self._pool.watch
        fresh = live_tasks(self._pool.aws.ecs, watch.cluster_arn, self._pool.deployment, self._pool.name)
        stopped = {task.arn for task in case.tasks}
        if any(task.run_id == str(case.run.id) and task.arn not in stopped for task in fresh):
            return
        policy = case.run.empirical_policy
        if policy.retry_type == "in_process":
            # Workers skip a run that is marked as retrying inside its task.
            self._client.update_flow_run(case.run.id, empirical_policy=policy.model_copy(update={"retry_type": None}))
        # Not Scheduled for later: `prefect deploy` deletes a schedule's runs that are due in the future.
        held: State[Any] = State(
            type=StateType.PAUSED,
            name=HELD_AFTER_STOP,
            message=f"Retry {case.history.retries + 1} of {watch.retries.limit} follows. {finding}"[:_MESSAGE_LENGTH],
            # As for a suspended run, this frees its deployment's slot and lets a person cancel it at once.
            state_details=StateDetails(pause_reschedule=True),
        )
        self._set(case, held, force=True)
        self._count(case, finding)

    def _end(self, case: Case, end: End) -> None:
        message = f"{end.note} {end.finding}".strip()[:_MESSAGE_LENGTH]
        # Through plain Crashed first, which is what users' own automations listen for.
        has_crashed = any(state.is_crashed() for state in case.history.attempt)
        if not (has_crashed or case.history.state.is_final() or self._set(case, Crashed(message=message))):
            return
        self._set(case, Crashed(name=end.name, message=message), force=True)
        if case.history.was_ended:
            return
        self._count(case, end.finding, is_exhausted=end.name == EXHAUSTED)
        if secret := self._pool.watch.slack_secret_arn:
            webhook = self._pool.aws.secrets.get_secret_value(SecretId=secret)["SecretString"].strip()
            run = f"Flow run {case.run.name} ({case.run.id}) in {self._pool.deployment}/{self._pool.name}"
            slack.post(webhook, f"{run} is {end.name}. {message}")

    def _set(self, case: Case, state: State[Any], *, force: bool = False) -> bool:
        accepted = self._client.set_flow_run_state(case.run.id, state, force=force).status == SetStateStatus.ACCEPT
        print(json.dumps({"run": str(case.run.id), "state": state.name, "accepted": accepted, "why": state.message}))
        # A person may have cancelled the run since we read it.
        if state.name in (HELD_AFTER_STOP, RETRY) and (
            overwritten := History(self._client.read_flow_run_states(case.run.id)).overwritten
        ):
            self._restore(case, overwritten)
        return accepted

    def _restore(self, case: Case, state: State[Any]) -> None:
        again = Cancelled(message=state.message) if state.is_cancelling() else state.fresh_copy()
        self._set(case, again, force=True)
        if state.is_running():
            # The flow may have ended in this very moment.
            before = sorted(self._client.read_flow_run_states(case.run.id), key=lambda each: each.timestamp)[-2]
            if before.is_completed() or before.is_failed():
                self._restore(case, before)

    def _note_submission_crash(self, case: Case) -> None:
        """The automations retry these without us, but they too are counted, once, and lower the limit."""
        crash = case.history.submission_crash
        if crash and case.history.state.name in (HELD, "Crashed") and self._pool.store.is_first(f"crash/{crash.id}"):
            finding = classify_message(crash.message or "")
            self._report(finding, started=False)
            self.start_failures.append((finding, crash.timestamp.timestamp()))

    def _count(self, case: Case, finding: Finding, *, is_exhausted: bool = False) -> None:
        if is_exhausted:
            report(self._pool.deployment, {Metric.RETRIES_EXHAUSTED: 1}, Pool=self._pool.name)
        if case.history.submission_crash is None:
            self._report(finding, started=case.history.has_started)
            if not case.history.has_started:
                self.start_failures.append((finding, time.time()))

    def _report(self, finding: Finding, *, started: bool) -> None:
        report(self._pool.deployment, {Metric.FAILURES: 1}, Pool=self._pool.name, Cause=finding.cause.id)
        if not started:
            report(self._pool.deployment, {Metric.START_FAILURES: 1})

    def _read_unchanged_since(self, rung: int | None) -> datetime | None:
        deployment = self._pool.deployment
        name = release_automation(deployment) if rung is None else hold_automation(deployment, rung)
        return automations.unchanged_since(self._client, name)

    def _log(self, task: Task) -> list[str]:
        stream = f"{self._pool.name}/{CONTAINER_NAME}/{task.id}"
        return last_log_lines(self._pool.aws.logs, self._pool.watch.log_group, stream)
