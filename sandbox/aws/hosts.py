"""Capacity providers, and the EC2 hosts that managed scaling launches for them."""

import base64
import re
import threading
import time
import uuid
from dataclasses import dataclass, field

from sandbox.aws.backend import AwsError, Backend, Json, arn, last_part

# Compressed time: a real host takes a minute or two to join, and scale-in starts after 15.
_BOOT_SECONDS, _SCALE_IN_SECONDS = 6, 60
_MIB_PER_VCPU = {"c": 2048, "m": 4096, "r": 8192}
_SIZES = {"large": (2, 3), "xlarge": (4, 4), "2xlarge": (8, 4), "4xlarge": (16, 8), "8xlarge": (32, 8)}
# An m6i.large registers 7821 of its 8192 MiB.
_REGISTERED_SHARE = 7821 / 8192


@dataclass(frozen=True)
class Resources:
    cpu: int
    memory: int
    interfaces: int = 1

    def shortage(self, taken: list["Resources"]) -> str | None:
        """The RESOURCE reason why this does not hold all of `taken`."""
        for name, label in (("cpu", "CPU"), ("memory", "MEMORY"), ("interfaces", "ENI")):
            if sum(getattr(each, name) for each in taken) > getattr(self, name):
                return f"RESOURCE:{label}"
        return None


@dataclass
class Host:
    cluster: str
    provider: str
    offers: Resources
    ready_at: float
    busy_at: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    tasks: dict[str, Resources] = field(default_factory=dict)

    @property
    def arn(self) -> str:
        return arn("ecs", f"container-instance/{self.cluster}/{self.id}")

    @property
    def is_registered(self) -> bool:
        return time.time() >= self.ready_at


class Hosts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.RLock()
        self._providers: dict[str, Json] = {}
        self._hosts: list[Host] = []
        self._waiting: dict[str, tuple[str, Resources]] = {}
        self._next_step_at: dict[str, float] = {}

    def create_capacity_provider(self, request: Json) -> Json:
        name = request["name"]
        if name.lower().startswith(("aws", "ecs", "fargate")) or name in self._providers:
            raise AwsError("ClientException", f"The capacity provider name {name} is reserved or in use.")
        settings = request["autoScalingGroupProvider"]
        group = self._group(settings)
        if settings.get("managedTerminationProtection") == "ENABLED" and not (
            group and group["NewInstancesProtectedFromScaleIn"]
        ):
            raise AwsError("ClientException", "Termination protection needs the group's protection from scale-in.")
        provider_arn = arn("ecs", f"capacity-provider/{name}")
        self._providers[name] = {**request, "capacityProviderArn": provider_arn, "status": "ACTIVE"}
        return {"capacityProvider": self._providers[name]}

    def update_capacity_provider(self, request: Json) -> Json:
        provider = self._providers[request["name"]]
        provider["autoScalingGroupProvider"].update(request["autoScalingGroupProvider"])
        provider["updateStatus"] = "UPDATE_COMPLETE"
        return {"capacityProvider": provider}

    def describe_capacity_providers(self, request: Json) -> Json:
        names = [last_part(name) for name in request.get("capacityProviders", self._providers)]
        return {"capacityProviders": [self._providers[name] for name in names if name in self._providers]}

    def delete_capacity_provider(self, request: Json) -> Json:
        name = last_part(request["capacityProvider"])
        ecs = self._backend.client("ecs")
        for cluster in ecs.describe_clusters(clusters=ecs.list_clusters()["clusterArns"])["clusters"]:
            if name in cluster.get("capacityProviders", []):
                raise AwsError("ClientException", f"{name} cannot be deleted while it is associated with a cluster.")
        with self._lock:
            self._hosts = [host for host in self._hosts if host.provider != name]
            return {"capacityProvider": self._providers.pop(name)}

    def list_container_instances(self, request: Json) -> Json:
        return {"containerInstanceArns": [host.arn for host in self._registered(last_part(request["cluster"]))]}

    def place(self, task: str, cluster: str, provider: str | None, needs: Resources) -> Host | str:
        """Put a task on the fullest host that holds it. Otherwise say why not, and count it as waiting."""
        with self._lock:
            reason = "EMPTY CAPACITY PROVIDER"
            for host in sorted(self._registered(cluster), key=lambda host: -len(host.tasks)):
                if provider in (None, host.provider):
                    if shortage := host.offers.shortage([*host.tasks.values(), needs]):
                        reason = shortage
                        continue
                    host.tasks[task] = needs
                    self._waiting.pop(task, None)
                    return host
            if provider:
                self._waiting[task] = (provider, needs)
            return reason

    def release(self, task: str) -> None:
        with self._lock:
            self._waiting.pop(task, None)
            for host in self._hosts:
                if host.tasks.pop(task, None):
                    host.busy_at = time.time()

    def scale(self) -> None:
        for name, provider in list(self._providers.items()):
            if group := self._group(provider["autoScalingGroupProvider"]):
                cluster, offers = self._launch_settings(group)
                with self._lock:
                    self._scale_one(name, provider["autoScalingGroupProvider"], group, cluster, offers)

    def _scale_one(self, name: str, settings: Json, group: Json, cluster: str, offers: Resources) -> None:
        now, scaling = time.time(), settings.get("managedScaling", {})
        own = [host for host in self._hosts if host.provider == name]
        # A task that no host could hold causes no scale-out.
        waiting = [
            needs for provider, needs in self._waiting.values() if provider == name and not offers.shortage([needs])
        ]
        target = max(len(own), group["MinSize"])
        may_step = now >= self._next_step_at.get(name, 0) and all(host.is_registered for host in own)
        if waiting and may_step and scaling.get("status") == "ENABLED":
            step = min(_hosts_to_hold(waiting, offers) if own else 2, scaling["maximumScalingStepSize"])
            target = max(target, min(len(own) + step, group["MaxSize"]))
            if target > len(own):
                self._next_step_at[name] = now + scaling["instanceWarmupPeriod"]
        ready_at = now + _BOOT_SECONDS
        self._hosts += [Host(cluster, name, offers, ready_at, ready_at) for _ in range(target - len(own))]
        idle = [host for host in own if not host.tasks and now > host.busy_at + _SCALE_IN_SECONDS]
        for host in idle[: max(0, len(own) - group["MinSize"])]:
            self._hosts.remove(host)

    def _registered(self, cluster: str) -> list[Host]:
        return [host for host in self._hosts if host.cluster == cluster and host.is_registered]

    def _group(self, settings: Json) -> Json | None:
        name = last_part(settings["autoScalingGroupArn"])
        found = self._backend.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        return next(iter(found["AutoScalingGroups"]), None)

    def _launch_settings(self, group: Json) -> tuple[str, Resources]:
        template = group["LaunchTemplate"]
        data = self._backend.client("ec2").describe_launch_template_versions(
            LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
        )["LaunchTemplateVersions"][0]["LaunchTemplateData"]
        agent = dict(re.findall(r"^(ECS_\w+)=(.*)$", base64.b64decode(data["UserData"]).decode(), re.MULTILINE))
        family, size = data["InstanceType"].split(".")
        vcpus, interfaces = _SIZES[size]
        memory = int(vcpus * _MIB_PER_VCPU[family[0]] * _REGISTERED_SHARE) - int(agent.get("ECS_RESERVED_MEMORY", 0))
        return agent.get("ECS_CLUSTER", "default"), Resources(vcpus * 1024, memory, interfaces - 1)


def _hosts_to_hold(tasks: list[Resources], offers: Resources) -> int:
    hosts: list[list[Resources]] = [[]]
    for task in tasks:
        if offers.shortage([*hosts[-1], task]):
            hosts.append([])
        hosts[-1].append(task)
    return len(hosts)
