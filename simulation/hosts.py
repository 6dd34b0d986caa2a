"""One capacity provider's hosts, as ECS, EC2 and Auto Scaling document them. It knows nothing of the product."""

from dataclasses import dataclass, field
from typing import Protocol

from simulation.clock import datetime_of
from simulation.prefect_model.records import Json
from simulation.world import World

GROUP, MAX_HOSTS, SLOTS_PER_HOST = "hosts", 2, 2

_LAUNCH_SECONDS, _SHUTDOWN_SECONDS, _CHECKS_FAIL_SECONDS, _RECONNECT_SECONDS = 120, 40, 120, 1500


class Tenant(Protocol):
    def lose_container(self, why: str) -> None:
        """Its container dies, and ECS does not hear of that."""

    def write_off(self, reason: str) -> None:
        """ECS marks the task as stopped."""


@dataclass(eq=False)
class Host:
    id: str
    status: str = "ACTIVE"
    instance_state: str = "running"
    is_connected: bool = True
    died_at: float | None = None
    is_terminating: bool = False
    tasks: list[Tenant] = field(default_factory=list)

    @property
    def arn(self) -> str:
        return f"arn:aws:ecs:us-east-1:111122223333:container-instance/simulated/{self.id}"

    def described(self) -> Json:
        names = {"containerInstanceArn": self.arn, "ec2InstanceId": self.id, "capacityProviderName": GROUP}
        return names | {
            "status": self.status,
            "agentConnected": self.is_connected,
            "runningTasksCount": len(self.tasks),
        }


class Hosts:
    def __init__(self, world: World) -> None:
        self._world, self._clock = world, world.clock
        self.all: list[Host] = [Host("i-0")]
        self.activities: list[Json] = []
        self._is_launching = False

    def named(self, name: str) -> Host:
        return next(host for host in self.all if name in (host.id, host.arn))

    def place(self, task: Tenant) -> Host | None:
        """Managed scaling launches a host for a task that finds none."""
        for host in self.all:
            if host.status == "ACTIVE" and host.is_connected and len(host.tasks) < SLOTS_PER_HOST:
                host.tasks.append(task)
                return host
        if not self._is_launching and sum(host.instance_state == "running" for host in self.all) < MAX_HOSTS:
            self._is_launching = True
            self._clock.spawn(self._launch, after=_LAUNCH_SECONDS)
        return None

    def kill(self, host: Host) -> None:
        """ECS goes on showing its tasks as they were."""
        host.is_connected, host.died_at = False, self._clock.now
        self._world.note(f"{host.id} dies", "a dead host")
        for task in list(host.tasks):
            task.lose_container("host-lost")

    def disconnect(self, host: Host) -> None:
        """Its containers go on."""
        host.is_connected = False
        self._world.note(f"the agent of {host.id} disconnects", "a disconnected agent")
        self._clock.spawn(self._reconnect, host, after=_RECONNECT_SECONDS, background=True)

    def fails_checks(self, host: Host) -> bool:
        return host.died_at is not None and self._clock.now > host.died_at + _CHECKS_FAIL_SECONDS

    def terminate(self, host: Host) -> None:
        """Managed draining holds the instance for as long as ECS shows tasks on it."""
        if not host.is_terminating:
            host.is_terminating, host.status = True, "DRAINING"
            self._clock.spawn(self._drain, host, background=True)

    def shut_down(self, host: Host) -> None:
        if host.is_terminating and host.instance_state == "running":
            host.instance_state, host.is_connected = "shutting-down", False
            self._world.note(f"{host.id} is terminated", "a host replaced")
            for task in list(host.tasks):
                task.lose_container("its host was terminated")
            self._clock.spawn(self._finish, host, after=_SHUTDOWN_SECONDS)

    def deregister(self, host: Host, reason: str) -> None:
        host.status = "INACTIVE"
        for task in list(host.tasks):
            task.write_off(reason)

    def _launch(self) -> None:
        self._is_launching, has_failed = False, self._world.has("launches-fail")
        outcome = {"StatusCode": "Failed" if has_failed else "Successful", "StartTime": datetime_of(self._clock.now)}
        self.activities.insert(0, {"Description": "Launching a new EC2 instance", **outcome})
        if not has_failed:
            self.all.append(Host(f"i-{len(self.all)}"))
            self._world.note(f"{self.all[-1].id} joins", "a host launched")

    def _reconnect(self, host: Host) -> None:
        host.is_connected = host.died_at is None and host.instance_state == "running"

    def _drain(self, host: Host) -> None:
        while host.tasks:
            self._clock.sleep(20)
        self.shut_down(host)

    def _finish(self, host: Host) -> None:
        host.instance_state = "terminated"
        # ECS deregisters a terminated instance only if its agent was connected.
        if host.died_at is None:
            self.deregister(host, f"Host EC2 (instance {host.id}) terminated.")
