"""How runs that infrastructure failed are tried again, and the states that they pass through."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cdktf_prefect_ecs import claim
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.spec.automation import Automation

HELD = claim.HELD
"""Held while its pool has no room. It spends no retry."""
HELD_AFTER_STOP = claim.HELD_AFTER_STOP
"""Held after a failure of its own, which spends one."""
HELD_BY_STANDBY = claim.HELD_BY_STANDBY
UNATTENDED = "Unattended"
"""A failed submission that the controller has not answered."""
RETRY = claim.RETRY
FAILED_TO_START, EXHAUSTED, TASK_STOPPED = ENDINGS = ("FailedToStart", "RetriesExhausted", "TaskStopped")

SUBMISSION_CRASHES = (
    "Failed to submit flow run to infrastructure",
    # Older workers' wording.
    "Flow run could not be submitted to infrastructure",
)
WAITS = "It waits, and spends no retry."
_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Retries:
    """A pool's retries of runs whose code never started. They are apart from a flow's own `retries`."""

    limit: int = 5
    """How often a run is retried after failures of its own. With 0, it does not wait out an outage either."""
    outage_seconds: int = 43_200
    """How long a run waits out its pool's outage, such as Fargate having no capacity. That spends no retry."""
    rerun_interrupted: bool = False
    """Also rerun, from the start, a flow that lost its Spot capacity or its host. It must be safe to repeat."""

    def __post_init__(self) -> None:
        require_whole_number("Retries limit", self.limit, minimum=0, maximum=10)
        require_whole_number("Retries outage_seconds", self.outage_seconds, minimum=1, maximum=7 * _DAY)
        if not isinstance(self.rerun_interrupted, bool):
            raise ConfigurationError(f"Retries rerun_interrupted is {self.rerun_interrupted!r}. Use True or False.")


def hold_automation(deployment: str, rung: int) -> str:
    return f"{deployment}: hold failed submission {rung}"


def release_automation(deployment: str) -> str:
    return f"{deployment}: release held runs"


def takeover_automation(deployment: str) -> str:
    return f"{deployment}: take over from the controller"


def submission_automations(
    deployment: str, limits: Mapping[str, int], *, delay_seconds: int, takeover_seconds: int = 300
) -> dict[str, Automation]:
    """The controller's standby, given each pool's retry limit.

    The takeover marks a failed submission that the controller has not answered, and the others act only on that mark.
    It cannot switch them on: a server with an auth string or CSRF protection refuses its own `resume-automation`.

    An action can neither wait nor count. So the k-th hold fires on a run's k-th mark, and the release fires when a
    hold has seen no further event for the delay.
    """
    retrying = [pool for pool, limit in limits.items() if limit]
    if not retrying:
        return {}
    # A trigger's match also hides the events that it expects, so it must admit the controller's answers.
    answers = [*(f"*{start}*" for start in SUBMISSION_CRASHES), f"{WAITS}*", "Retr*", "Run again*"]
    never_began = {"prefect.state-message": answers, "prefect.run-count": "0"}
    standby = {
        "takeover": Automation(
            takeover_automation(deployment),
            trigger=_trigger(retrying, never_began, **_silence_after("Crashed", takeover_seconds)),
            actions=[_set_state("CRASHED", UNATTENDED, "The controller has not answered this crash.", force=True)],
        )
    }
    for rung in range(1, max(limits.values()) + 1):
        pools = [pool for pool, limit in limits.items() if limit >= rung]
        standby[f"hold-{rung}"] = Automation(
            hold_automation(deployment, rung),
            trigger=_trigger(pools, {}, expect=[f"prefect.flow-run.{UNATTENDED}"], threshold=rung, within=_DAY),
            # Paused, unlike Crashed, can be cancelled and holds no slot. Only force leads there from a final state.
            actions=[_set_state("PAUSED", HELD_BY_STANDBY, "Submission failed; it will be retried.", force=True)],
        )
    standby["release"] = Automation(
        release_automation(deployment),
        trigger=_trigger(retrying, {}, **_silence_after(HELD_BY_STANDBY, delay_seconds)),
        actions=[_set_state("SCHEDULED", RETRY, "Retrying.")],
    )
    return standby


def _silence_after(state: str, seconds: int) -> dict[str, Any]:
    events = {"after": [f"prefect.flow-run.{state}"], "expect": ["prefect.flow-run.*"]}
    return {"posture": "Proactive", **events, "threshold": 1, "within": seconds}


def _set_state(type: str, name: str, message: str, **more: bool) -> dict[str, Any]:
    return {"type": "change-flow-run-state", "state": type, "name": name, "message": message, **more}


def _trigger(pools: list[str], match: Mapping[str, Any], **settings: Any) -> dict[str, Any]:
    return {
        "type": "event",
        "posture": "Reactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*", **match},
        "match_related": {"prefect.resource.role": "work-pool", "prefect.resource.name": sorted(pools)},
        "for_each": ["prefect.resource.id"],
        **settings,
    }
