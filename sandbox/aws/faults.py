"""What is wrong with AWS just now, for each installation. A drill sets these."""

from dataclasses import dataclass, field
from typing import Literal

from sandbox.aws import pace
from sandbox.aws.backend import Json, last_part


@dataclass
class Faults:
    launches_fail: bool = False
    service_role_seconds: float = 0
    """As in a new account: for so long after CreateCluster, ECS cannot assume its service-linked role."""
    gateways_stay_pending: bool = False
    """VPC endpoints and NAT gateways are still being created, which takes AWS minutes."""
    fargate_unavailable: bool = False
    vcpu_quotas: dict[str, int] = field(default_factory=dict)
    """By Fargate capacity provider, or EC2. Without an entry the quota is ample."""
    subnet_room: dict[str, int] = field(default_factory=dict)
    """The addresses that a subnet has for flow tasks. Without an entry they are ample."""
    docker_hub_pulls: int | None = None
    """How many more pulls Docker Hub allows."""
    docker_hub_down: bool = False
    registry_down: bool = False
    """ECR does not answer a task's pull."""
    efs_resets: int = 0
    """So many of the next starts fail, as their connection to EFS is reset."""
    provisioning_timeout: float = pace.PROVISIONING_TIMEOUT
    """How long ECS lets a task wait for a host."""
    invisible_seconds: float = 0
    """For so long, a new task is unknown to ListTasks, DescribeTasks and StopTask."""
    secrets_missing: bool = False
    run_task_hangs: bool = False
    """RunTask requests are stuck on their way, and never arrive."""
    replies_to_lose: int = 0
    """For so many runs, the reply to the first RunTask is lost, and so are those to the SDK's repeats of it."""
    refuse_repeats: bool = False
    """After a lost reply, each further one to that token is lost, and Fargate refuses the run any other token."""
    ami_age_days: int = 7
    denied: list[str] = field(default_factory=list)
    """Actions of the JSON APIs, such as ListTasks, that the installation may not call."""
    stop_events: list[str] = field(default_factory=list)
    """The fates of the next STOPPED events: lost, duplicated or late."""
    event_delay_seconds: float = 0
    """All task events come so late."""
    guardduty: Literal["running", "refused"] | None = None
    """GuardDuty adds its container to each Fargate task. An organization's policy may refuse the pull of its image."""
    insights_write_late: bool = False
    """Container Insights makes its log group again, once that has been deleted after its cluster."""
    health_checks_go_on: bool = False
    """ECS always goes on with a container's health check. To save CPU, the model stops once a deployment is done."""


class FaultsByInstallation:
    """Installations that share the sandbox do not feel each other's faults. Each has a cluster of its own name."""

    def __init__(self) -> None:
        self._by_name: dict[str, Faults] = {}

    def set(self, request: Json) -> Json:
        """Replace all faults of an installation with those named."""
        # In place, since a hanging RunTask watches this object.
        vars(self.of(request["installation"])).update(vars(Faults(**request["faults"])))
        return {}

    def of(self, cluster: str) -> Faults:
        return self._by_name.setdefault(cluster, Faults())

    def of_caller(self, role: str, user_agent: str) -> Faults:
        """For calls that name no cluster. A caller without a role has `app/INSTALLATION` in its user agent."""
        for name, faults in list(self._by_name.items()):
            if last_part(role).startswith(f"{name}-") or f"app/{name}" in user_agent.split():
                return faults
        return Faults()

    @property
    def subnet_room(self) -> dict[str, int]:
        return {id: room for faults in list(self._by_name.values()) for id, room in faults.subnet_room.items()}
