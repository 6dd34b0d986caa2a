"""How runs that infrastructure failed are tried again, and the states that they pass through."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cdktf_prefect_ecs import claim
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.spec.automation import Automation

HELD = claim.HELD
"""Held while its pool has no room, or by the automations. It spends no retry."""
HELD_AFTER_STOP = claim.HELD_AFTER_STOP
"""Held after a failure of its own, which spends one."""
RETRY = claim.RETRY
FAILED_TO_START, EXHAUSTED, TASK_STOPPED = ENDINGS = ("FailedToStart", "RetriesExhausted", "TaskStopped")

SUBMISSION_CRASHES = (
    "Failed to submit flow run to infrastructure",
    # Older workers' wording.
    "Flow run could not be submitted to infrastructure",
)
SWEPT = "prefect-ecs.controller.swept"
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


def controller_resource(deployment: str) -> dict[str, str]:
    return {"prefect.resource.id": f"prefect-ecs.controller.{deployment}"}


def takeover(deployment: str, *, seconds: int) -> Automation:
    """Fires once each time that the sweeps' events stop."""
    silence = {"after": [SWEPT], "expect": [SWEPT], "threshold": 1, "within": seconds}
    return Automation(
        takeover_automation(deployment),
        trigger={"type": "event", "posture": "Proactive", "match": controller_resource(deployment), **silence},
        actions=[{"type": "do-nothing"}],
        description="Switches the retry automations on while the controller is silent.",
    )


def submission_automations(deployment: str, limits: Mapping[str, int], *, delay_seconds: int) -> dict[str, Automation]:
    """The controller's standby: a ladder that retries a failed submission, given each pool's retry limit.

    An action can neither wait nor count. So the k-th hold fires on a run's k-th crash, and the release fires when a
    hold has seen no further event for the delay.
    """
    ladder = {}
    for rung in range(1, max(limits.values(), default=0) + 1):
        pools = [pool for pool, limit in limits.items() if limit >= rung]
        crashes = {"prefect.state-message": [f"{start}*" for start in SUBMISSION_CRASHES]}
        # Paused, unlike Crashed, can be cancelled and holds no slot. Only force leads there from a final state.
        hold = {"state": "PAUSED", "name": HELD, "message": "Submission failed; it will be retried.", "force": True}
        ladder[f"hold-{rung}"] = Automation(
            hold_automation(deployment, rung),
            trigger=_trigger(pools, crashes, expect=["prefect.flow-run.Crashed"], threshold=rung, within=_DAY),
            actions=[{"type": "change-flow-run-state", **hold}],
            enabled=False,
        )
    if ladder:
        ladder["release"] = Automation(
            release_automation(deployment),
            trigger=_trigger(
                [pool for pool, limit in limits.items() if limit],
                {},
                posture="Proactive",
                after=[f"prefect.flow-run.{HELD}"],
                expect=["prefect.flow-run.*"],
                threshold=1,
                within=delay_seconds,
            ),
            actions=[{"type": "change-flow-run-state", "state": "SCHEDULED", "name": RETRY, "message": "Retrying."}],
            enabled=False,
        )
    return ladder


def _trigger(pools: list[str], match: Mapping[str, Any], **settings: Any) -> dict[str, Any]:
    return {
        "type": "event",
        "posture": "Reactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*", **match},
        "match_related": {"prefect.resource.role": "work-pool", "prefect.resource.name": sorted(pools)},
        "for_each": ["prefect.resource.id"],
        **settings,
    }
