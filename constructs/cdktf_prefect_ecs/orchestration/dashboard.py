"""An installation's CloudWatch dashboard."""

from collections.abc import Sequence
from typing import Any

from constructs import Construct

from cdktf_prefect_ecs.arguments import checked
from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.contract.metrics import NAMESPACE, Metric
from cdktf_prefect_ecs.failures.containers import GUARDDUTY_AGENT
from cdktf_prefect_ecs.orchestration.event_archive import EventArchive
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource
from cdktf_prefect_ecs.terraform.values import json_document

# ECS lists containers in no fixed order, and GuardDuty may have added one.
_FIRST_TWO = ("detail.containers.0", "detail.containers.1")
_FAILED = " or ".join(f"({each}.exitCode > 0 and {each}.name not like /^{GUARDDUTY_AGENT}/)" for each in _FIRST_TWO)
_STOPS = (
    "fields @timestamp, detail.startedBy, detail.stopCode, detail.stoppedReason, "
    + ", ".join(f"{each}.name, {each}.reason" for each in _FIRST_TWO)
    + f" | filter detail.lastStatus = 'STOPPED' and (detail.stopCode != 'EssentialContainerExited' or {_FAILED}) "
    "| sort @timestamp desc | limit 50"
)


@checked
class Dashboard(Component):
    """An installation's CloudWatch dashboard. It finds pools and causes by search, so adding a pool does not change it.

    Args:
        name: The installation's name.
        alarm_names: The alarms that it shows.
        archive: The archive whose task stops it lists.
    """

    resource: Resource
    """The `aws_cloudwatch_dashboard`."""

    def __init__(
        self, scope: Construct, id: str, *, name: str, alarm_names: Sequence[str], archive: EventArchive
    ) -> None:
        super().__init__(scope, id)
        account = Account.of(self)

        def graph(title: str, *metrics: Metric, by: str = "Pool", statistic: str = "Maximum") -> dict[str, Any]:
            ours = f'{{{NAMESPACE},Deployment,{by}}} Deployment="{name}"'
            searches = [f"""SEARCH('{ours} MetricName="{metric}"', '{statistic}', 60)""" for metric in metrics]
            rows = [[{"expression": search, "id": f"e{index}"}] for index, search in enumerate(searches)]
            return _widget("metric", 8, title=title, region=account.region, metrics=rows)

        widgets = [
            _widget(
                "alarm", 24, title="Alarms", alarms=[account.arn("cloudwatch", f"alarm:{each}") for each in alarm_names]
            ),
            graph("Limit and active runs", Metric.LIMIT, Metric.ACTIVE_RUNS),
            graph("Due runs waiting", Metric.WAITING_RUNS),
            graph("Longest wait and outage, in seconds", Metric.OLDEST_DUE_SECONDS, Metric.OUTAGE_SECONDS),
            graph("Failures by cause", Metric.FAILURES, by="Pool,Cause", statistic="Sum"),
            graph("Runs lost, and retries exhausted", Metric.RUNS_LOST, Metric.RETRIES_EXHAUSTED, statistic="Sum"),
            graph("Crashes in unknown words", Metric.UNKNOWN_CRASHES),
            graph("Worker down, deadlock, silent runs", Metric.WORKER_DOWN, Metric.DEADLOCKED, Metric.SILENT_RUNS),
            _widget(
                "log", 24, title="Task stops", region=account.region, query=f"SOURCE '{archive.logs.name}' | {_STOPS}"
            ),
        ]
        body = json_document({"widgets": widgets})
        # Dashboards belong to the account, not to a region.
        arguments = {"dashboard_name": f"{name}-{account.region}", "dashboard_body": body}
        self.resource = Resource(self, "dashboard", "aws_cloudwatch_dashboard", arguments)


def _widget(type: str, width: int, **properties: Any) -> dict[str, Any]:
    return {"type": type, "width": width, "height": 6, "properties": properties}
