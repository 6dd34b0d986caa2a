"""What a pool's tasks run on."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.instances import InstanceType, instance_type_named
from cdktf_prefect_ecs.sizing.numbers import require_whole_number


@dataclass(frozen=True)
class Fargate:
    """On-demand Fargate."""

    @property
    def weights(self) -> dict[str, int]:
        return {"FARGATE": 1}

    def __str__(self) -> str:
        return "Fargate"


@dataclass(frozen=True, kw_only=True)
class FargateSpot:
    """Fargate Spot. AWS may stop a task with two minutes' notice, and never falls back to on-demand."""

    on_demand_percent: int = 20
    """The weight of on-demand Fargate in the pool's capacity provider strategy."""

    def __post_init__(self) -> None:
        require_whole_number("FargateSpot on_demand_percent", self.on_demand_percent, minimum=0, maximum=99)

    @property
    def weights(self) -> dict[str, int]:
        shares = {"FARGATE_SPOT": 100 - self.on_demand_percent, "FARGATE": self.on_demand_percent}
        return {provider: share for provider, share in shares.items() if share}

    def __str__(self) -> str:
        return f"Fargate Spot, {self.on_demand_percent}% on-demand"


@dataclass(frozen=True)
class Ec2:
    """An Auto Scaling group that ECS grows while tasks wait."""

    instance_type: str | InstanceType
    _: KW_ONLY
    min_instances: int = 1
    """The warm minimum: runs that fit on these start without waiting for an instance."""
    max_instances: int = 4
    disk_gib: int = 100
    """The root volume, which holds images and the tasks' files."""
    ami_id: str | None = None
    """Without one, each deploy takes the current ECS-optimized Amazon Linux 2023."""

    def __post_init__(self) -> None:
        require_whole_number("Ec2 min_instances", self.min_instances, minimum=0)
        require_whole_number("Ec2 max_instances", self.max_instances, minimum=1)
        require_whole_number("Ec2 disk_gib", self.disk_gib, minimum=30, maximum=16_384)
        if self.min_instances > self.max_instances:
            raise ConfigurationError(
                f"Ec2 min_instances={self.min_instances} is above max_instances={self.max_instances}. "
                "Lower the minimum, or raise the maximum."
            )
        _ = self.instance

    @cached_property
    def instance(self) -> InstanceType:
        given = self.instance_type
        return given if isinstance(given, InstanceType) else instance_type_named(given)

    def __str__(self) -> str:
        return f"{self.min_instances} to {self.max_instances} {self.instance.name}"


Capacity = Fargate | FargateSpot | Ec2
