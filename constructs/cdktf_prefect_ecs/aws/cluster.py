"""An ECS cluster and the list of its capacity providers."""

from typing import Any

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.logs import DEFAULT_RETENTION_DAYS, LogGroup
from cdktf_prefect_ecs.sizing.limits import require_waiting_room
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


class Cluster(Component):
    """A cluster with Container Insights, Fargate and Fargate Spot. `Ec2Capacity` adds itself to one."""

    def __init__(
        self, scope: Construct, id: str, *, name: str | None = None, log_retention_days: int = DEFAULT_RETENTION_DAYS
    ) -> None:
        super().__init__(scope, id)
        self.name = self.resolve_name(name)
        # Container Insights would otherwise create this group itself, unencrypted.
        insights = LogGroup(
            self,
            "insights",
            name=f"/aws/ecs/containerinsights/{self.name}/performance",
            retention_days=log_retention_days,
        )
        self.resource = Resource(
            self,
            "cluster",
            "aws_ecs_cluster",
            {"name": self.name, "setting": [{"name": "containerInsights", "value": "enabled"}]},
            after=[insights],
        )
        self.arn = self.resource["arn"]
        self.task_arns = Account.of(self).arn("ecs", f"task/{self.name}/*")
        self.host_arns = Account.of(self).arn("ecs", f"container-instance/{self.name}/*")
        self._waiting: dict[str, int] = {}
        self._providers = ["FARGATE", "FARGATE_SPOT"]
        # ECS replaces the whole list on each call, so this is its only owner.
        self.providers = Resource(
            self,
            "providers",
            "aws_ecs_cluster_capacity_providers",
            {"cluster_name": self.resource["name"], "capacity_providers": self._providers},
        )

    def attach(self, capacity_provider_name: str) -> None:
        self._providers.append(capacity_provider_name)

    def reserve_waiting(self, pool: str, tasks: int) -> None:
        """Count the tasks of a pool that can wait for new hosts at once, and refuse more than ECS allows."""
        self._waiting[pool] = tasks
        require_waiting_room(self._waiting)

    @property
    def service_events(self) -> dict[str, Any]:
        """Part of an event pattern. A deployment's event names no cluster, but its service's ARN does."""
        return {
            "detail-type": ["ECS Service Action", "ECS Deployment State Change"],
            "resources": [{"prefix": Account.of(self).arn("ecs", f"service/{self.name}/")}],
        }
