"""What a pool's tasks run on."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.instances import InstanceType, instance_type_named, tasks_per_instance
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.sizing.tasks import TaskSize
from cdktf_prefect_ecs.spec.names import require_unique
from cdktf_prefect_ecs.spec.text import require_form
from cdktf_prefect_ecs.spec.warm_window import WarmWindow

FARGATE_DISK_GIB = 20


@dataclass(frozen=True, kw_only=True)
class _OnFargate:
    architecture: Literal["x86_64", "arm64"] = "x86_64"
    """`arm64` costs less, and needs images built for it."""
    disk_gib: int = FARGATE_DISK_GIB
    """A task's disk, which also holds its image, both packed and unpacked."""

    def __post_init__(self) -> None:
        label = type(self).__name__
        require_whole_number(f"{label} disk_gib", self.disk_gib, minimum=FARGATE_DISK_GIB, maximum=200)
        if self.architecture not in ("x86_64", "arm64"):
            raise ConfigurationError(f"{label} architecture is {self.architecture!r}. Use 'x86_64' or 'arm64'.")

    @property
    def _unusual(self) -> str:
        disk = f", {self.disk_gib} GiB disk" if self.disk_gib > FARGATE_DISK_GIB else ""
        return (", ARM64" if self.architecture == "arm64" else "") + disk


@dataclass(frozen=True, kw_only=True)
class Fargate(_OnFargate):
    """On-demand Fargate."""

    @property
    def weights(self) -> dict[str, int]:
        return {"FARGATE": 1}

    def __str__(self) -> str:
        return f"Fargate{self._unusual}"


@dataclass(frozen=True, kw_only=True)
class FargateSpot(_OnFargate):
    """Fargate Spot. AWS may stop a task with two minutes' notice, and never falls back to on-demand."""

    on_demand_percent: int = 20
    """The weight of on-demand Fargate in the pool's capacity provider strategy."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole_number("FargateSpot on_demand_percent", self.on_demand_percent, minimum=0, maximum=99)

    @property
    def weights(self) -> dict[str, int]:
        shares = {"FARGATE_SPOT": 100 - self.on_demand_percent, "FARGATE": self.on_demand_percent}
        return {provider: share for provider, share in shares.items() if share}

    def __str__(self) -> str:
        return f"Fargate Spot, {self.on_demand_percent}% on-demand{self._unusual}"


@dataclass(frozen=True)
class Ec2:
    """An Auto Scaling group that ECS grows while tasks wait."""

    instance_type: str | InstanceType | Sequence[str | InstanceType]
    """Of several, the group launches the first that EC2 has. The pool is sized for the smallest."""
    _: KW_ONLY
    min_instances: int = 1
    """The warm minimum: runs that fit on these start without waiting for an instance."""
    max_instances: int = 4
    disk_gib: int = 100
    """The root volume, which holds images and the tasks' files."""
    ami_id: str | None = None
    """Without one, each deploy takes the current ECS-optimized Amazon Linux 2023."""
    eni_trunking: bool = False
    """Say that the account's `awsvpcTrunking` setting is on, so that hosts hold more tasks. This does not set it."""
    on_demand_percent: int = 100
    """The rest of the instances are Spot, which AWS may take back with two minutes' notice. Name several types."""
    warm_window: WarmWindow | None = None
    existing_provider: str | None = None
    """The name of a capacity provider of your own. No hosts are made then, and the other arguments describe yours."""

    def __post_init__(self) -> None:
        if self.existing_provider is not None:
            require_form("Ec2 existing_provider", self.existing_provider, r"(?!FARGATE)[\w-]{1,255}", "batch-hosts")
            for option in ("ami_id", "disk_gib", "warm_window"):
                if getattr(self, option) != getattr(Ec2, option):
                    raise ConfigurationError(
                        f"Ec2 cannot set {option} for the hosts of an existing_provider. Set it on your own group."
                    )
        require_whole_number("Ec2 min_instances", self.min_instances, minimum=0)
        require_whole_number("Ec2 max_instances", self.max_instances, minimum=1)
        require_whole_number("Ec2 disk_gib", self.disk_gib, minimum=30, maximum=16_384)
        if self.min_instances > self.max_instances:
            raise ConfigurationError(
                f"Ec2 min_instances={self.min_instances} is above max_instances={self.max_instances}. "
                "Lower the minimum, or raise the maximum."
            )
        require_whole_number("Ec2 on_demand_percent", self.on_demand_percent, minimum=0, maximum=100)
        if self.warm_window and not self.min_instances < self.warm_window.instances <= self.max_instances:
            raise ConfigurationError(
                f"Ec2 has a WarmWindow of {self.warm_window.instances} instances. Use more than "
                f"min_instances={self.min_instances}, and at most max_instances={self.max_instances}."
            )
        require_unique("Ec2 instance type", (instance.name for instance in self.instances))
        if len({instance.architecture for instance in self.instances}) != 1:
            raise ConfigurationError(
                f"Ec2 has the instance types {[instance.name for instance in self.instances]}. "
                "Name at least one, and all of one architecture, since they share an AMI."
            )
        for instance in self.instances:
            if self.eni_trunking and not instance.trunked_interfaces:
                raise ConfigurationError(
                    f"Ec2 has eni_trunking=True, but no trunked task limit is known for {instance.name}. If ECS's "
                    "guide lists one, pass InstanceType(..., trunked_interfaces=...). Otherwise leave trunking off."
                )

    @cached_property
    def instances(self) -> tuple[InstanceType, ...]:
        given = self.instance_type
        several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        return tuple(each if isinstance(each, InstanceType) else instance_type_named(each) for each in several)

    @property
    def architecture(self) -> str:
        return self.instances[0].architecture

    def smallest_for(self, task: TaskSize) -> InstanceType:
        return min(self.instances, key=lambda instance: tasks_per_instance(task, instance, trunking=self.eni_trunking))

    def slots_per_instance(self, task: TaskSize) -> int:
        return tasks_per_instance(task, self.smallest_for(task), trunking=self.eni_trunking)

    def __str__(self) -> str:
        types = " or ".join(each.name for each in self.instances)
        spot = f", {100 - self.on_demand_percent}% Spot" if self.on_demand_percent < 100 else ""
        owner = f", from {self.existing_provider}" if self.existing_provider else ""
        return f"{self.min_instances} to {self.max_instances} {types}{spot}{owner}"


Capacity = Fargate | FargateSpot | Ec2
