"""Container instances, and placing tasks on them."""

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from sandbox.aws.backend import AwsError, Backend, Json, arn, last_part

_CONDITIONS = ("well", "dead", "broken-docker", "full-disk")


@dataclass(frozen=True)
class Resources:
    cpu: int
    memory: int
    interfaces: int = 1
    has_trunk: bool = False

    def shortage(self, taken: list["Resources"]) -> str | None:
        """The RESOURCE reason why this does not hold all of `taken`."""
        for name, label in (("cpu", "CPU"), ("memory", "MEMORY"), ("interfaces", "ENI")):
            if sum(getattr(each, name) for each in taken) > getattr(self, name):
                return f"RESOURCE:{label}"
        return None


@dataclass(eq=False)
class Host:
    cluster: str
    group: str
    provider: str | None
    """None if it registered before its group had one."""
    version: str
    """Of the launch template."""
    offers: Resources
    ready_at: float
    busy_at: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    status: str = "ACTIVE"
    is_connected: bool = True
    condition: str = "well"
    condition_since: float = 0
    is_leaving: bool = False
    """Auto Scaling wants to terminate it. Managed draining's hook holds that while ECS sees a task on it."""
    power: str = "running"
    """The state of its EC2 instance."""
    off_at: float = 0
    tasks: dict[str, Resources] = field(default_factory=dict)

    @property
    def arn(self) -> str:
        return arn("ecs", f"container-instance/{self.cluster}/{self.id}")

    @property
    def instance_id(self) -> str:
        return f"i-{self.id[:17]}"

    @property
    def free_memory(self) -> int:
        return self.offers.memory - sum(task.memory for task in self.tasks.values())

    @property
    def is_registered(self) -> bool:
        return time.time() >= self.ready_at and self.status != "INACTIVE"

    @property
    def is_down(self) -> bool:
        return self.condition == "dead" or self.power == "terminated"

    def describe(self, *, with_health: bool = False) -> Json:
        runtime = "IMPAIRED" if self.condition == "broken-docker" else "OK"
        checks = {
            "CONTAINER_RUNTIME": runtime if self.is_connected else "INSUFFICIENT_DATA",
            "AGENT_CONNECTIVITY": "OK" if self.is_connected else "IMPAIRED",
        }
        health = {
            "overallStatus": "IMPAIRED" if "IMPAIRED" in checks.values() else "OK",
            "details": [{"type": type, "status": status} for type, status in checks.items()],
        }
        return {
            **({"healthStatus": health} if with_health else {}),
            "containerInstanceArn": self.arn,
            "ec2InstanceId": self.instance_id,
            **({"capacityProviderName": self.provider} if self.provider else {}),
            "attributes": [{"name": "ecs.awsvpc-trunk-id", "value": self.id}] if self.offers.has_trunk else [],
            "status": self.status,
            "agentConnected": self.is_connected,
            "runningTasksCount": len(self.tasks),
        }


@dataclass(frozen=True)
class Waiting:
    provider: str
    needs: Resources
    since: float


class Hosts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.lock = threading.RLock()
        self.all: list[Host] = []
        self.waiting: dict[str, Waiting] = {}
        self.write_off_tasks: Callable[[Host, str, str], None] = lambda *_: None
        self.kill_containers: Callable[[Host], None] = lambda _: None

    def list_container_instances(self, request: Json) -> Json:
        hosts = self._registered(last_part(request["cluster"]))
        return {"containerInstanceArns": [host.arn for host in hosts if request.get("status") in (None, host.status)]}

    def describe_container_instances(self, request: Json) -> Json:
        names, with_health = request["containerInstances"], "CONTAINER_INSTANCE_HEALTH" in request.get("include", [])
        found = {host.arn: host.describe(with_health=with_health) for host in self._named(names)}
        failures = [{"arn": name, "reason": "MISSING"} for name in names if name not in found]
        return {"containerInstances": list(found.values()), "failures": failures}

    def update_container_instances_state(self, request: Json) -> Json:
        for host in self._named(request["containerInstances"]):
            if host.is_registered:
                host.status = request["status"]
                self._announce(host)
        return self.describe_container_instances(request)

    def deregister_container_instance(self, request: Json) -> Json:
        host = next((host for host in self._named([request["containerInstance"]]) if host.is_registered), None)
        if host is None:
            raise AwsError("InvalidParameterException", "The referenced container instance is not registered.")
        if host.tasks and not request.get("force"):
            raise AwsError("InvalidParameterException", "Found running tasks on the instance.")
        # The containers run on until the instance is terminated.
        self._deregister(host, "UserInitiated", "Container instance deregistration forced by user")
        return {"containerInstance": host.describe()}

    def set_agent(self, request: Json) -> Json:
        for host in self._named([request["host"]]):
            host.is_connected = request["connected"] and not host.is_down
            self._announce(host)
        return {}

    def lose_provider(self, request: Json) -> Json:
        """Make a host one that registered before its capacity provider existed."""
        for host in self._named([request["host"]]):
            host.provider = None
        return {}

    def fail_registration(self, request: Json) -> Json:
        """Make a host one to which ECS could not attach a trunk."""
        for host in self._named([request["host"]]):
            host.status = "REGISTRATION_FAILED"
        return {}

    def set_condition(self, request: Json) -> Json:
        """A dead host that becomes well has rebooted: its containers are gone, and its agent says so."""
        if request["condition"] not in _CONDITIONS:
            raise AwsError("InvalidParameterException", f"The condition must be one of {_CONDITIONS}.")
        for host in self._named([request["host"]]):
            host.condition, host.condition_since = request["condition"], time.time()
            host.is_connected = not host.is_down
            if host.is_down:
                self.kill_containers(host)
            self._announce(host)
        return {}

    def power_off(self, host: Host, *, deregister: bool = False) -> None:
        """ECS deregisters a terminated instance by itself only if its agent was connected."""
        was_connected, host.is_connected, host.power = host.is_connected, False, "terminated"
        self.kill_containers(host)
        if (was_connected or deregister) and host.status != "INACTIVE":
            self._deregister(host, "TerminationNotice", f"Host EC2 (instance {host.instance_id}) terminated.")

    def place(self, task: str, cluster: str, provider: str | None, needs: Resources) -> Host | str:
        """Put a task on the fullest host that holds it. Otherwise say why not, and count it as waiting."""
        with self.lock:
            reason = "EMPTY CAPACITY PROVIDER"
            for host in sorted(self._registered(cluster), key=lambda host: host.free_memory):
                if provider in (None, host.provider) and host.status == "ACTIVE":
                    if (
                        obstacle := host.offers.shortage([*host.tasks.values(), needs])
                        if host.is_connected
                        else "AGENT"
                    ):
                        reason = obstacle
                        continue
                    host.tasks[task] = needs
                    self.waiting.pop(task, None)
                    return host
            if provider:
                self.waiting.setdefault(task, Waiting(provider, needs, time.time()))
            return reason

    def release(self, task: str) -> None:
        with self.lock:
            self.waiting.pop(task, None)
            for host in self.all:
                if host.tasks.pop(task, None):
                    host.busy_at = time.time()

    def _deregister(self, host: Host, stop_code: str, reason: str) -> None:
        host.status = "INACTIVE"
        self.write_off_tasks(host, stop_code, reason)
        self._announce(host)

    def _registered(self, cluster: str) -> list[Host]:
        return [host for host in self.all if host.cluster == cluster and host.is_registered]

    def _named(self, arns: list[str]) -> list[Host]:
        return [host for host in self.all if host.arn in arns]

    def _announce(self, host: Host) -> None:
        detail = {**host.describe(), "clusterArn": arn("ecs", f"cluster/{host.cluster}")}
        self._backend.publish("ECS Container Instance State Change", host.arn, detail)
