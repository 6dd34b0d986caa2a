"""Prefect's rules for a flow run's states, after prefect/server/orchestration, in the order that it applies them."""

from collections.abc import Callable
from typing import Literal

from simulation.clock import Clock, seconds_of, stamp_of
from simulation.prefect_model.records import FINAL, LEASE, Deployment, Json, Run, state

Policy = Literal["core", "minimal", "late"]

LEASE_SECONDS, _SLOT_WAIT_SECONDS = 300, 30
_LIMIT_REACHED = "Deployment concurrency limit reached."
_SLOT_LOST = "Deployment concurrency slot lost during provisioning - no slots available to continue execution"
_HOLDS_A_SLOT = ("PENDING", "RUNNING", "CANCELLING")
_DETAILS: Json = {"scheduled_time": None, "pause_timeout": None, "pause_reschedule": False, "pause_key": None}
_DETAILS |= {"transition_id": None, LEASE: None}


class _Refusal(Exception):  # noqa: N818
    def __init__(self, status: str = "REJECT", instead: Json | None = None, *, seconds: int = 0) -> None:
        self.status, self.instead, self.seconds = status, instead, seconds


class Orchestration:
    def __init__(self, clock: Clock, new_id: Callable[[], str], *, is_newest: bool) -> None:
        self._clock, self._new_id = clock, new_id
        self._pause_keeps_slot = self._substitute_keeps_id = is_newest
        self.leases: dict[str, tuple[Deployment, float]] = {}
        """Each with its expiry."""
        self.on_lease: list[Callable[[str], object]] = []

    def set_state(self, run: Run, proposal: Json, policy: Policy) -> Json:
        new, status, seconds = self._complete(proposal), "ACCEPT", 0
        old = run.state if run.states else None
        if old and policy != "late":
            new["state_details"][LEASE] = new["state_details"][LEASE] or old["state_details"][LEASE]
        try:
            if old:
                {"core": self._core, "minimal": self._minimal, "late": self._late}[policy](run, old, new)
        except _Refusal as refusal:
            status, seconds = refusal.status, refusal.seconds
            if refusal.instead is None:
                return _result(run, status, seconds)
            transition_id = new["state_details"]["transition_id"]
            new = self._complete(refusal.instead)
            new["state_details"]["transition_id"] = transition_id if self._substitute_keeps_id else None
        self._record(run, old, new)
        if old and policy == "core" and status == "ACCEPT":
            self._after_pause(run, old, new)
        if old and policy != "late" and not (status == "REJECT" and new["name"] == "AwaitingRetry"):
            self._release_slot(run, old, new)
        return _result(run, status, seconds)

    def renew(self, lease: str, seconds: float = LEASE_SECONDS) -> bool:
        if lease in self.leases:
            self.leases[lease] = self.leases[lease][0], self._clock.now + seconds
        return lease in self.leases

    def repossess(self, lease: str) -> None:
        deployment, _ = self.leases.pop(lease)
        deployment.active_slots = max(0, deployment.active_slots - 1)

    def _complete(self, proposal: Json) -> Json:
        given = proposal.get("state_details") or {}
        details = {key: given.get(key) or default for key, default in _DETAILS.items()}
        for key in ("scheduled_time", "pause_timeout"):
            details[key] = details[key] and stamp_of(seconds_of(details[key]))
        if proposal["type"] == "SCHEDULED":
            details["scheduled_time"] = details["scheduled_time"] or self._clock.stamp()
        return state(proposal["type"], *map(proposal.get, ("name", "message", "data")), **details) | {
            "id": self._new_id(),
            "timestamp": self._clock.stamp(),
        }

    def _minimal(self, run: Run, old: Json, new: Json) -> None:
        _keep_result(old, new)
        _bypass_cancelling(run, old, new)

    def _late(self, run: Run, old: Json, new: Json) -> None:
        if old["type"] != "SCHEDULED" or old["name"] == "Late":
            raise _Refusal
        limited = run.deployment
        if limited and limited.collision_strategy == "CANCEL_NEW" and limited.active_slots >= (limited.limit or 1):
            raise _Refusal(instead=state("CANCELLED", message=_LIMIT_REACHED))

    def _core(self, run: Run, old: Json, new: Json) -> None:
        step, before, details = (old["type"], new["type"]), old["state_details"], new["state_details"]
        if details["transition_id"] and details["transition_id"] == before["transition_id"]:
            raise _Refusal
        if old["type"] in FINAL:
            _leave_final(run, old, new)
        if old["type"] == "CANCELLING" and new["type"] != "CANCELLED":
            raise _Refusal
        _bypass_cancelling(run, old, new)
        if new["type"] == "PENDING":
            self._enter_pending(run, old, new)
        if step == ("PENDING", "RUNNING"):
            details[LEASE] = before[LEASE]
            if details[LEASE] and run.deployment and not self.renew(details[LEASE]):
                details[LEASE] = self.acquire(run.deployment)
                if details[LEASE] is None:
                    raise _Refusal(instead=state("CANCELLED", message=_SLOT_LOST))
        if new["type"] == "PAUSED":
            _enter_pause(run, old, new)
        if old["type"] == "PAUSED":
            self._leave_pause(run, old, new)
        if step == ("SCHEDULED", "PENDING"):
            details["scheduled_time"] = details["scheduled_time"] or before["scheduled_time"]
        if step in (("SCHEDULED", "RUNNING"), ("PENDING", "RUNNING")) and before["scheduled_time"]:
            early = round(seconds_of(before["scheduled_time"]) - self._clock.now, 6)
            if early > 0.5:
                raise _Refusal("WAIT", seconds=int(early) + round(early % 1))
        if step == ("RUNNING", "FAILED"):
            self._retry(run, old, new)
        if old["type"] in FINAL and new["type"] not in FINAL:
            retry_type = "reschedule" if new["type"] == "SCHEDULED" else None
            run.policy |= {"resuming": False, "pause_keys": [], "retry_type": retry_type}

    def _enter_pending(self, run: Run, old: Json, new: Json) -> None:
        if old["type"] == "PENDING" and new["name"] not in (old["name"], "Pending"):
            new["state_details"] |= {key: old["state_details"][key] for key in ("scheduled_time", LEASE)}
        elif old["type"] in (*_HOLDS_A_SLOT, "CANCELLED", "COMPLETED"):
            raise _Refusal("ABORT")
        elif run.deployment and run.deployment.limit and not self._is_leased_blocking_pause(old):
            if run.deployment.active_slots >= run.deployment.limit:
                if run.deployment.collision_strategy == "CANCEL_NEW":
                    raise _Refusal(instead=state("CANCELLED", message=_LIMIT_REACHED))
                later = self._clock.stamp(_SLOT_WAIT_SECONDS)
                raise _Refusal(instead=state("SCHEDULED", "AwaitingConcurrencySlot", scheduled_time=later))
            # From a pause, a later rule refuses the step and gives the slot back.
            if old["type"] != "PAUSED":
                new["state_details"][LEASE] = self.acquire(run.deployment)

    def _leave_pause(self, run: Run, old: Json, new: Json) -> None:
        before = old["state_details"]
        if new["type"] == "PENDING" or (before["pause_reschedule"] and not run.deployment):
            raise _Refusal
        if new["type"] != "CANCELLING" and before["pause_timeout"] and before["pause_timeout"] < self._clock.stamp():
            raise _Refusal(instead=state("FAILED", message=f"The flow was {new['name'].lower()} and never resumed."))

    def _after_pause(self, run: Run, old: Json, new: Json) -> None:
        if new["type"] == "PAUSED":
            run.policy["pause_keys"] = sorted({*run.policy["pause_keys"], new["state_details"]["pause_key"]})
        elif (old["type"], new["type"]) == ("PAUSED", "SCHEDULED"):
            if old["state_details"]["pause_reschedule"]:
                run.policy["resuming"] = True
            else:
                run.policy |= {"resuming": False, "pause_keys": [], "retry_type": "reschedule"}

    def _retry(self, run: Run, old: Json, new: Json) -> None:
        if run.policy["retries"] is None or run.run_count > run.policy["retries"]:
            run.policy["retry_type"] = None
            return
        run.policy |= {"resuming": False, "pause_keys": [], "retry_type": "in_process"}
        details = {"scheduled_time": self._clock.stamp(run.policy["retry_delay"] or 0)}
        details[LEASE] = old["state_details"][LEASE]
        raise _Refusal(instead=state("SCHEDULED", "AwaitingRetry", new["message"], new["data"], **details))

    def _record(self, run: Run, old: Json | None, new: Json) -> None:
        """The global transforms."""
        type, now, due = new["type"], new["timestamp"], new["state_details"]["scheduled_time"]
        if type == "RUNNING":
            run.start_time = run.start_time or now
            was_blocked = old and old["type"] == "PAUSED" and not old["state_details"]["pause_reschedule"]
            if not (run.policy["resuming"] or (was_blocked and run.run_count)):
                run.run_count += 1
        if type in FINAL:
            run.start_time, run.end_time = run.start_time or now, run.end_time or now
        else:
            run.end_time = None
        if type == "RUNNING" or type in FINAL:
            run.policy["resuming"] = False
        run.expected_start_time = run.expected_start_time or (due if type == "SCHEDULED" else now)
        run.next_scheduled_start_time = due if type == "SCHEDULED" else None
        run.states.append(new)

    def acquire(self, deployment: Deployment) -> str | None:
        if deployment.active_slots >= (deployment.limit or 0):
            return None
        deployment.active_slots += 1
        lease = self._new_id()
        self.leases[lease] = deployment, self._clock.now + LEASE_SECONDS
        for listener in self.on_lease:
            listener(lease)
        return lease

    def _release_slot(self, run: Run, old: Json, new: Json) -> None:
        lease, was_blocked = old["state_details"][LEASE], self._is_leased_blocking_pause(old)
        if not (old["type"] in _HOLDS_A_SLOT or was_blocked) or new["type"] in _HOLDS_A_SLOT:
            return
        if lease in self.leases:
            if not self._pause_keeps_slot or new["type"] != "PAUSED" or new["state_details"]["pause_reschedule"]:
                self.repossess(lease)
        elif run.deployment and not was_blocked:
            # Even when the lease has lapsed, and the slot is by now another run's.
            run.deployment.active_slots = max(0, run.deployment.active_slots - 1)

    def _is_leased_blocking_pause(self, each: Json) -> bool:
        is_blocking = each["type"] == "PAUSED" and not each["state_details"]["pause_reschedule"]
        return bool(self._pause_keeps_slot and is_blocking and each["state_details"][LEASE])


def _result(run: Run, status: str, seconds: int) -> Json:
    details: Json = {"type": f"{status.lower()}_details"} | ({"delay_seconds": seconds} if seconds else {})
    return {"status": status, "state": dict(run.state), "details": details}


def _keep_result(old: Json, new: Json) -> None:
    if old["type"] == new["type"] == "COMPLETED" and old["data"] and not new["data"]:
        raise _Refusal


def _leave_final(run: Run, old: Json, new: Json) -> None:
    if new["type"] in ("CANCELLING", "PAUSED", "CRASHED"):
        raise _Refusal("ABORT")
    if old["type"] == "COMPLETED" and old["data"] and new["type"] not in FINAL:
        raise _Refusal
    _keep_result(old, new)
    if new["type"] == "SCHEDULED" and not run.deployment:
        raise _Refusal("ABORT")


def _bypass_cancelling(run: Run, old: Json, new: Json) -> None:
    is_unsubmitted = old["type"] == "SCHEDULED" and (not run.infrastructure_pid or old["name"] == "Resuming")
    is_suspended = old["type"] == "PAUSED" and old["state_details"]["pause_reschedule"]
    if new["type"] == "CANCELLING" and (is_unsubmitted or is_suspended):
        raise _Refusal(instead=state("CANCELLED"))


def _enter_pause(run: Run, old: Json, new: Json) -> None:
    if old["type"] != "RUNNING" or new["state_details"]["pause_key"] in run.policy["pause_keys"]:
        raise _Refusal
    if new["state_details"]["pause_reschedule"] and (run.parent_task_run_id or not run.deployment):
        raise _Refusal("ABORT")
