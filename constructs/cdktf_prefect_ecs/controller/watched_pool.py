"""What the code that looks after one pool works with."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun

from cdktf_prefect_ecs.controller.clients import Clients
from cdktf_prefect_ecs.controller.connection import every
from cdktf_prefect_ecs.controller.store import Store
from cdktf_prefect_ecs.controller.tasks import Task, live_tasks
from cdktf_prefect_ecs.controller.usage import pool_named
from cdktf_prefect_ecs.spec.requests import DesiredPool, Watch


@dataclass(kw_only=True)
class WatchedPool:
    deployment: str
    desired: DesiredPool
    watch: Watch
    watched_since: datetime
    client: SyncPrefectClient
    aws: Clients
    store: Store

    @property
    def name(self) -> str:
        return self.desired.name

    @cached_property
    def tasks(self) -> list[Task]:
        return live_tasks(self.aws.ecs, self.watch.cluster_arn, self.deployment, self.name)

    @cached_property
    def active_runs(self) -> list[FlowRun]:
        """The pool's limit bounds these, however long the backlog."""
        active = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
        return list(every(lambda **page: self.read_runs(active, sort="ID_DESC", **page)))

    def read_runs(self, criteria: dict[str, Any], **options: Any) -> list[FlowRun]:
        wanted = FlowRunFilter.model_validate(criteria)
        return self.client.read_flow_runs(work_pool_filter=pool_named(self.name), flow_run_filter=wanted, **options)

    def count_runs(self, criteria: dict[str, Any], **options: Any) -> int:
        wanted = FlowRunFilter.model_validate(criteria)
        return self.client.count_flow_runs(work_pool_filter=pool_named(self.name), flow_run_filter=wanted, **options)


def now() -> datetime:
    return datetime.now(UTC)
