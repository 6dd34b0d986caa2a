"""One ECS task, from PROVISIONING to STOPPED."""

import threading
import time
import uuid
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sandbox.aws import pace
from sandbox.aws.addresses import new_address
from sandbox.aws.backend import Backend, Json, arn
from sandbox.aws.containers import Container, start_container
from sandbox.aws.faults import FaultsByInstallation
from sandbox.aws.hosts import Host, Hosts, Resources
from sandbox.aws.startup import StartError, Startup
from sandbox.aws.subnets import Subnets

FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")
METADATA_PATH = "/_metadata/v4/"
_HOST_FAULTS = {
    "broken-docker": "CannotCreateContainerError: Cannot connect to the Docker daemon at unix:///var/run/docker.sock. "
    "Is the docker daemon running?",
    "full-disk": "CannotPullContainerError: write /var/lib/docker/tmp/GetImageBlob: no space left on device",
}
_LIFECYCLE = ("PROVISIONING", "PENDING", "RUNNING", "STOPPING", "DEPROVISIONING", "STOPPED")


@dataclass(frozen=True)
class World:
    backend: Backend
    hosts: Hosts
    startup: Startup
    subnets: Subnets
    faults: FaultsByInstallation
    folder: Path
    url: str
    trusted: Path
    """What stands in for an image's public roots."""


class Task:
    def __init__(self, world: World, cluster: str, definition: Json, request: Json, provider: str | None) -> None:
        self._world, self.faults = world, world.faults.of(cluster)
        self.cluster, self.provider, self.definition = cluster, provider, definition
        self.id = uuid.uuid4().hex
        self.arn = arn("ecs", f"task/{cluster}/{self.id}")
        self.container: Container | None = None
        self.has_been_healthy = False
        self._stop_requested, self._changing = threading.Event(), threading.RLock()
        self._start_seconds = world.startup.draw_seconds()
        self._container_definition: Json = definition["containerDefinitions"][0]
        self._own: Json = {key: self._container_definition[key] for key in ("name", "image")}
        overrides = request.get("overrides", {})
        self._override: Json = next(iter(overrides.get("containerOverrides", [])), {})
        sizes = {**self._container_definition, **definition, **self._override, **overrides}
        network = request.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
        self._subnets, self.security_groups = network.get("subnets", []), network.get("securityGroups", [])
        self.subnet: str = next(iter(self._subnets), "")
        self.address, self.loopback, self.runtime_id = new_address(), new_address(), f"{self.id}-1"
        self.needs = Resources(int(sizes["cpu"]), int(sizes["memory"]), interfaces=int(bool(self._subnets)))
        self.tags: list[Json] = list(request.get("tags", []))
        self.host: Host | None = None
        self.is_fargate = provider in FARGATE_PROVIDERS or request.get("launchType") == "FARGATE"
        self.state: Json = {
            "taskArn": self.arn,
            "clusterArn": arn("ecs", f"cluster/{cluster}"),
            "taskDefinitionArn": definition["taskDefinitionArn"],
            "group": request.get("group", f"family:{definition['family']}"),
            "launchType": "FARGATE" if self.is_fargate else "EC2",
            "cpu": str(self.needs.cpu),
            "memory": str(self.needs.memory),
            "overrides": overrides,
            "desiredStatus": "RUNNING",
            "lastStatus": "PROVISIONING",
            "containers": [],
            "createdAt": time.time(),
            "version": 0,
            "enableExecuteCommand": request.get("enableExecuteCommand", False),
            **({"capacityProviderName": provider} if provider else {}),
            **({"startedBy": request["startedBy"]} if "startedBy" in request else {}),
        }

    @property
    def is_stopped(self) -> bool:
        return bool(self.state["lastStatus"] == "STOPPED")

    @property
    def is_visible(self) -> bool:
        """ECS's API is eventually consistent."""
        return bool(time.time() >= self.state["createdAt"] + self.faults.invisible_seconds)

    def metadata(self) -> Json:
        """What the task metadata endpoint tells the task's containers."""
        return {
            "Cluster": self.state["clusterArn"],
            "TaskARN": self.arn,
            "Family": self.definition["family"],
            "Revision": str(self.definition["revision"]),
            "DesiredStatus": self.state["desiredStatus"],
            "KnownStatus": self.state["lastStatus"],
            "LaunchType": self.state["launchType"],
        }

    def start(self, host: Host | None = None) -> None:
        self.host = host
        threading.Thread(target=self._live, daemon=True).start()

    def stop(self, code: str, reason: str) -> None:
        self._decide_stop(code, reason)
        threading.Thread(target=self._ask_container_to_stop, daemon=True).start()

    def kill(self, code: str, reason: str) -> None:
        self._decide_stop(code, reason)
        self.kill_container()

    def kill_container(self) -> None:
        self._stop_requested.set()
        if self.container:
            self.container.stop(0)

    def write_off(self, code: str, reason: str) -> None:
        """ECS calls the task stopped without a word from its host, where the container may run on."""
        self._decide_stop(code, reason)
        self._finish()

    def passes_health_check(self) -> bool:
        check = self._container_definition.get("healthCheck")
        if self.container is None or self.is_stopped:
            return False
        kind, *command = check["command"] if check else ["CMD", "true"]
        passes = self.container.probe(command if kind == "CMD" else ["sh", "-c", *command])
        self.has_been_healthy |= passes
        return passes

    def _ask_container_to_stop(self) -> None:
        self._wait_for_agent()
        if self.is_stopped:
            return
        self._stop_requested.set()
        if self.container:
            self._report("STOPPING", stoppingAt=time.time())
            self.container.stop(self._container_definition.get("stopTimeout", 30))

    def _live(self) -> None:
        exit_code, outcome = None, ("EssentialContainerExited", "Essential container in task exited")
        try:
            self._report("PROVISIONING")
            if not self.is_fargate:
                self.host = self.host or self._wait_for_host()
                self.state["containerInstanceArn"] = self.host.arn
            self._world.subnets.take(self.id, self._subnets)
            self.state["containers"] = [self._own]
            if self.is_fargate and self.faults.guardduty:
                role = self.definition["executionRoleArn"]
                # ECS lists containers in no fixed order.
                self.state["containers"].insert(0, self._world.startup.add_agent(role, self.id, self.faults))
            self._report("PENDING")
            exit_code = self._run()
        except StartError as error:
            outcome = ("TaskFailedToStart", str(error))
        finally:
            self._wait_for_agent()
            self._decide_stop(*outcome)
            self._wind_down(exit_code)

    def _wind_down(self, exit_code: int | None) -> None:
        if exit_code is not None and not self.is_stopped:
            self._own["exitCode"] = exit_code
            if self.container and self.container.ran_out_of_memory:
                self._own["reason"] = "OutOfMemoryError: Container killed due to memory usage"
            for added in self.state["containers"][:-1]:
                # ECS ends it once the essential container has ended.
                added.update({} if "reason" in added else {"exitCode": 137})
            self._report("STOPPING", stoppingAt=time.time())
        if self._subnets and self.state["containers"]:
            self._report("DEPROVISIONING", executionStoppedAt=time.time())
            time.sleep(pace.DEPROVISIONING)
        self._finish()

    def _finish(self) -> None:
        self._world.hosts.release(self.id)
        self._world.subnets.release(self.id)
        self._report("STOPPED", stoppedAt=time.time())

    def _wait_for_host(self) -> Host:
        give_up = time.monotonic() + self.faults.provisioning_timeout
        while isinstance(outcome := self._world.hosts.place(self.id, self.cluster, self.provider, self.needs), str):
            if self._stop_requested.wait(0.25) or time.monotonic() > give_up:
                raise StartError(f"TaskFailedToStart: {outcome}")
        return outcome

    def _wait_for_agent(self) -> None:
        """While a host's agent is away, nothing starts there and ECS hears of nothing that ends."""
        while self.host and not self.host.is_connected and not self.is_stopped:
            time.sleep(0.25)

    def _run(self) -> int | None:
        definition, ready_at = self._container_definition, time.monotonic() + self._start_seconds
        secrets = self._world.startup.prepare(self.definition["executionRoleArn"], definition, self.faults)
        self._stop_requested.wait(ready_at - time.monotonic())
        self._wait_for_agent()
        if self.host and self.host.condition in _HOST_FAULTS:
            raise StartError(_HOST_FAULTS[self.host.condition])
        environment = self._world.startup.environment_of(definition["image"])
        environment |= {pair["name"]: self._inside(pair["value"]) for pair in definition.get("environment", [])}
        environment |= {pair["name"]: pair["value"] for pair in self._override.get("environment", [])} | secrets
        environment.setdefault("SSL_CERT_FILE", str(self._world.trusted))
        environment["AWS_SESSION_TOKEN"] = self.definition.get("taskRoleArn", "")
        environment["ECS_CONTAINER_METADATA_URI_V4"] = f"{self._world.url}{METADATA_PATH}{self.id}"
        command = self._override.get("command") or definition["command"]
        if self._stop_requested.is_set() or self.state["desiredStatus"] == "STOPPED":
            return None
        self._world.startup.unpack(definition["image"], self._world.folder / self.id)
        try:
            self.container = start_container(
                definition, command, environment, self._world.folder / self.id, self.needs.memory
            )
        except OSError as error:
            raise StartError(f"CannotStartContainerError: {error}") from None
        if self._stop_requested.is_set():
            self.container.stop(0)
        if self.state["enableExecuteCommand"]:
            agents = [{"name": "ExecuteCommandAgent", "lastStatus": "RUNNING"}]
            self._own |= {"runtimeId": self.runtime_id, "managedAgents": agents}
        self._report("RUNNING", startedAt=time.time())
        exit_code = self.container.wait()
        if not (self.host and self.host.is_down):
            self._world.startup.ship_log(definition, self.id, self.container.last_lines())
        return exit_code

    def _inside(self, value: str) -> str:
        """A container has its own volumes, and if it listens its own addresses, which a local process would not."""
        container = self._container_definition
        if any(value.startswith(f"{mount['containerPath']}/") for mount in container.get("mountPoints", [])):
            return str(self._world.folder / self.id / value.lstrip("/"))
        own = {"0.0.0.0": self.address, "127.0.0.1": self.loopback} if container.get("portMappings") else {}
        return own.get(value, value)

    def _decide_stop(self, code: str, reason: str) -> None:
        with self._changing:
            if "stopCode" not in self.state:
                self._change(desiredStatus="STOPPED", stopCode=code, stoppedReason=reason)

    def _change(self, **changes: object) -> None:
        self.state.update(changes, version=self.state["version"] + 1, updatedAt=time.time())

    def _report(self, status: str, **changes: float) -> None:
        with self._changing:
            if status != "PROVISIONING" and _LIFECYCLE.index(status) <= _LIFECYCLE.index(self.state["lastStatus"]):
                return
            self._change(lastStatus=status, **changes)
            for container in self.state["containers"]:
                container["lastStatus"] = _container_status(status, container)
            # The API gives times as numbers, and events give them as text.
            times = {k: datetime.fromtimestamp(v, UTC).isoformat() for k, v in self.state.items() if k.endswith("At")}
            event = ("ECS Task State Change", self.arn, deepcopy(self.state) | times)
        fates = self.faults.stop_events
        fate = fates.pop(0) if fates and status == "STOPPED" else "delivered"
        for delay in {"delivered": [0], "lost": [], "duplicated": [0, 1], "late": [pace.LATE_EVENT]}[fate]:
            delivery = threading.Timer(delay + self.faults.event_delay_seconds, self._world.backend.publish, event)
            delivery.daemon = True
            delivery.start()


def _container_status(task_status: str, container: Json) -> str:
    if task_status in ("DEPROVISIONING", "STOPPED") or container.keys() & {"exitCode", "reason"}:
        return "STOPPED"
    return "RUNNING" if task_status == "STOPPING" else task_status
