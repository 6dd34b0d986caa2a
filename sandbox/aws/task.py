"""One ECS task, from PROVISIONING to STOPPED."""

import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sandbox.aws import pace
from sandbox.aws.backend import Backend, Json, arn
from sandbox.aws.containers import Container, start_container
from sandbox.aws.faults import Faults
from sandbox.aws.hosts import Host, Hosts, Resources
from sandbox.aws.startup import StartError, Startup
from sandbox.aws.subnets import Subnets

FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")


@dataclass(frozen=True)
class World:
    backend: Backend
    hosts: Hosts
    startup: Startup
    subnets: Subnets
    faults: Faults
    folder: Path


class Task:
    def __init__(self, world: World, cluster: str, definition: Json, request: Json, provider: str | None) -> None:
        self._world = world
        self.cluster, self.provider, self.definition = cluster, provider, definition
        self.id = uuid.uuid4().hex
        self.arn = arn("ecs", f"task/{cluster}/{self.id}")
        self.container: Container | None = None
        self._stop_requested = threading.Event()
        self._container_definition: Json = definition["containerDefinitions"][0]
        overrides = request.get("overrides", {})
        self._override: Json = next(iter(overrides.get("containerOverrides", [])), {})
        sizes = {**self._container_definition, **definition, **self._override, **overrides}
        self._subnets = request.get("networkConfiguration", {}).get("awsvpcConfiguration", {}).get("subnets", [])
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
            **({"capacityProviderName": provider} if provider else {}),
            **({"startedBy": request["startedBy"]} if "startedBy" in request else {}),
        }

    @property
    def is_stopped(self) -> bool:
        return bool(self.state["lastStatus"] == "STOPPED")

    def start(self, host: Host | None = None) -> None:
        threading.Thread(target=self._live, args=[host], daemon=True).start()

    def stop(self, code: str, reason: str) -> None:
        self._decide_stop(code, reason)
        self._stop_requested.set()
        if self.container:
            grace = self._container_definition.get("stopTimeout", 30)
            threading.Thread(target=self.container.stop, args=[grace], daemon=True).start()

    def kill(self, code: str, reason: str) -> None:
        self._decide_stop(code, reason)
        self._stop_requested.set()
        if self.container:
            self.container.stop(0)

    def passes_health_check(self) -> bool:
        check = self._container_definition.get("healthCheck")
        if self.container is None or self.is_stopped:
            return False
        kind, *command = check["command"] if check else ["CMD", "true"]
        return self.container.probe(command if kind == "CMD" else ["sh", "-c", *command])

    def _live(self, host: Host | None) -> None:
        exit_code = None
        try:
            self._report("PROVISIONING")
            if not self.is_fargate:
                self.host = host or self._wait_for_host()
                self.state["containerInstanceArn"] = self.host.arn
            self._world.subnets.take(self.id, self._subnets)
            self.state["containers"] = [{key: self._container_definition[key] for key in ("name", "image")}]
            self._report("PENDING")
            exit_code = self._run()
            self._wait_for_agent()
            self._decide_stop("EssentialContainerExited", "Essential container in task exited")
        except StartError as error:
            self._decide_stop("TaskFailedToStart", str(error))
        finally:
            self._wait_for_agent()
            self._world.hosts.release(self.id)
            self._world.subnets.release(self.id)
            for container in self.state["containers"] if exit_code is not None else ():
                container["exitCode"] = exit_code
                if self.container and self.container.ran_out_of_memory:
                    container["reason"] = "OutOfMemoryError: Container killed due to memory usage"
            self._report("STOPPED", stoppedAt=time.time())

    def _wait_for_host(self) -> Host:
        give_up = time.monotonic() + pace.PROVISIONING_TIMEOUT
        while isinstance(outcome := self._world.hosts.place(self.id, self.cluster, self.provider, self.needs), str):
            if self._stop_requested.wait(0.25) or time.monotonic() > give_up:
                raise StartError(f"TaskFailedToStart: {outcome}")
        return outcome

    def _wait_for_agent(self) -> None:
        """While a host's agent is away, nothing starts there and ECS hears of nothing that ends."""
        while self.host and not self.host.is_connected and self.host.status != "INACTIVE":
            time.sleep(0.25)

    def _run(self) -> int | None:
        definition, ready_at = self._container_definition, time.monotonic() + pace.TASK_START
        secrets = self._world.startup.prepare(self.definition["executionRoleArn"], definition)
        self._stop_requested.wait(ready_at - time.monotonic())
        self._wait_for_agent()
        pairs = [*definition.get("environment", []), *self._override.get("environment", [])]
        environment = {pair["name"]: pair["value"] for pair in pairs} | secrets
        environment["AWS_SESSION_TOKEN"] = self.definition.get("taskRoleArn", "")
        command = self._override.get("command") or definition["command"]
        if self._stop_requested.is_set():
            return None
        try:
            self.container = start_container(
                definition["image"], command, environment, self._world.folder / self.id, self.needs.memory
            )
        except OSError as error:
            raise StartError(f"CannotStartContainerError: {error}") from None
        if self._stop_requested.is_set():
            self.container.stop(0)
        self._report("RUNNING", startedAt=time.time())
        exit_code = self.container.wait()
        self._world.startup.ship_log(definition, self.id, self.container.last_lines())
        return exit_code

    def _decide_stop(self, code: str, reason: str) -> None:
        if "stopCode" not in self.state:
            self.state.update(desiredStatus="STOPPED", stopCode=code, stoppedReason=reason)

    def _report(self, status: str, **changes: float) -> None:
        self.state.update(changes, lastStatus=status, version=self.state["version"] + 1, updatedAt=time.time())
        for container in self.state["containers"]:
            container["lastStatus"] = status
        # The API gives times as numbers, and events give them as text.
        times = {k: datetime.fromtimestamp(v, UTC).isoformat() for k, v in self.state.items() if k.endswith("At")}
        fates = self._world.faults.stop_events
        fate = fates.pop(0) if fates and status == "STOPPED" else "delivered"
        for delay in {"delivered": [0], "lost": [], "duplicated": [0, 1], "late": [pace.LATE_EVENT]}[fate]:
            time.sleep(delay)
            self._world.backend.publish("ECS Task State Change", self.arn, self.state | times)
