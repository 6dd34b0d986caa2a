"""One ECS task, from PROVISIONING to STOPPED."""

import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sandbox.aws.backend import Backend, Json, arn
from sandbox.aws.containers import Container, start_container
from sandbox.aws.hosts import Host, Hosts, Resources
from sandbox.aws.startup import StartError, Startup

FARGATE_PROVIDERS = ("FARGATE", "FARGATE_SPOT")
# Compressed time: ECS gives up on a waiting task after 10 to 30 minutes.
_PROVISIONING_SECONDS = 120


@dataclass(frozen=True)
class World:
    backend: Backend
    hosts: Hosts
    startup: Startup
    folder: Path


class Task:
    def __init__(self, world: World, cluster: str, definition: Json, request: Json, provider: str | None) -> None:
        self._world, self._request = world, request
        self.cluster, self.provider, self.definition = cluster, provider, definition
        self.id = uuid.uuid4().hex
        self.arn = arn("ecs", f"task/{cluster}/{self.id}")
        self.container: Container | None = None
        self._stop_requested = threading.Event()
        self._container_definition: Json = definition["containerDefinitions"][0]
        overrides = request.get("overrides", {})
        self._override: Json = next(iter(overrides.get("containerOverrides", [])), {})
        self.needs = Resources(*(int(overrides.get(name) or definition[name]) for name in ("cpu", "memory")))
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
    def tags(self) -> list[Json]:
        return list(self._request.get("tags", []))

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
                self.state["containerInstanceArn"] = (host or self._wait_for_host()).arn
            self.state["containers"] = [{key: self._container_definition[key] for key in ("name", "image")}]
            self._report("PENDING")
            exit_code = self._run()
            self._decide_stop("EssentialContainerExited", "Essential container in task exited")
        except StartError as error:
            self._decide_stop("TaskFailedToStart", str(error))
        finally:
            self._world.hosts.release(self.id)
            for container in self.state["containers"] if exit_code is not None else ():
                container["exitCode"] = exit_code
            self._report("STOPPED", stoppedAt=time.time())

    def _wait_for_host(self) -> Host:
        give_up = time.monotonic() + _PROVISIONING_SECONDS
        while isinstance(outcome := self._world.hosts.place(self.id, self.cluster, self.provider, self.needs), str):
            if self._stop_requested.wait(0.25) or time.monotonic() > give_up:
                raise StartError(f"TaskFailedToStart: {outcome}")
        return outcome

    def _run(self) -> int | None:
        definition = self._container_definition
        secrets = self._world.startup.prepare(self.definition["executionRoleArn"], definition)
        pairs = [*definition.get("environment", []), *self._override.get("environment", [])]
        environment = {pair["name"]: pair["value"] for pair in pairs} | secrets
        command = self._override.get("command") or definition["command"]
        if self._stop_requested.is_set():
            return None
        try:
            self.container = start_container(definition["image"], command, environment, self._world.folder / self.id)
        except OSError as error:
            raise StartError(f"CannotStartContainerError: {error}") from None
        if self._stop_requested.is_set():
            self.container.stop(0)
        self._report("RUNNING", startedAt=time.time())
        return self.container.wait()

    def _decide_stop(self, code: str, reason: str) -> None:
        if "stopCode" not in self.state:
            self.state.update(desiredStatus="STOPPED", stopCode=code, stoppedReason=reason)

    def _report(self, status: str, **changes: float) -> None:
        self.state.update(changes, lastStatus=status, version=self.state["version"] + 1, updatedAt=time.time())
        for container in self.state["containers"]:
            container["lastStatus"] = status
        # The API gives times as numbers, and events give them as text.
        times = {k: datetime.fromtimestamp(v, UTC).isoformat() for k, v in self.state.items() if k.endswith("At")}
        self._world.backend.publish("ECS Task State Change", self.arn, self.state | times)
