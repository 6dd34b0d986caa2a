"""Prefect objects that need nothing from AWS but a controller."""

from collections.abc import Sequence

from constructs import Construct

from cdktf_prefect_ecs.orchestration.controller import Controller
from cdktf_prefect_ecs.spec.automation import Automation
from cdktf_prefect_ecs.spec.limits import GlobalLimit, TagLimit
from cdktf_prefect_ecs.spec.pool import Pool
from cdktf_prefect_ecs.spec.requests import DesiredAutomation, DesiredLimit
from cdktf_prefect_ecs.spec.retries import submission_automations
from cdktf_prefect_ecs.terraform.component import Component


class PrefectLimit(Component):
    """A global or tag concurrency limit."""

    def __init__(self, scope: Construct, id: str, *, controller: Controller, limit: GlobalLimit | TagLimit) -> None:
        super().__init__(scope, id)
        decay = limit.slot_decay_per_second if isinstance(limit, GlobalLimit) else 0.0
        desired = DesiredLimit(name=limit.name, limit=limit.limit, slot_decay_per_second=decay, adopt=limit.adopt)
        self.resource = controller.manage(self, "prefect", desired)


class PrefectAutomation(Component):
    """An automation."""

    def __init__(self, scope: Construct, id: str, *, controller: Controller, automation: Automation) -> None:
        super().__init__(scope, id)
        desired = DesiredAutomation(name=automation.name, automation=automation)
        self.resource = controller.manage(self, "prefect", desired)


class SubmissionRetries(Component):
    """The controller's standby: automations that retry the failed submissions which it leaves unattended."""

    def __init__(self, scope: Construct, id: str, *, controller: Controller, pools: Sequence[Pool]) -> None:
        super().__init__(scope, id)
        limits = {pool.name: pool.retries.limit for pool in pools}
        timings = controller.timings
        ladder = submission_automations(
            controller.name,
            limits,
            delay_seconds=timings.retry_delay_seconds,
            takeover_seconds=timings.takeover_seconds,
        )
        for step, automation in ladder.items():
            controller.manage(self, step, DesiredAutomation(name=automation.name, automation=automation))
