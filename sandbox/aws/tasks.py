"""ECS's task API, and the cluster calls that running tasks block."""

import json
import random
import re
import threading
import time
from collections import Counter

from botocore.exceptions import ClientError

from sandbox.aws.backend import AwsError, Json, last_part
from sandbox.aws.faults import Faults
from sandbox.aws.hosts import Host
from sandbox.aws.process import Process
from sandbox.aws.task import FARGATE_PROVIDERS, Task, World
from sandbox.aws.throttle import Bucket

_MAX_WAITING, _MAX_OVERRIDES, _PAGE = 500, 8192, 100
_AMPLE_VCPUS = 4000
# botocore sends a request so often, by default.
_SDK_ATTEMPTS = 5
_NO_CAPACITY = "Capacity is unavailable at this time. Please try again later or in a different availability zone"
_FARGATE_GIB = {
    256: (1, 2, 1),
    512: (1, 4, 1),
    1024: (2, 8, 1),
    2048: (4, 16, 1),
    4096: (8, 30, 1),
    8192: (16, 60, 4),
    16384: (32, 120, 8),
}
"""By CPU units: the least memory, the most, and the step."""
_QUOTAS = {
    ("fargate", "L-3032A538"): "FARGATE",
    ("fargate", "L-36FBB829"): "FARGATE_SPOT",
    ("ec2", "L-1216C47A"): "EC2",
}


class Tasks:
    def __init__(self, world: World) -> None:
        self._world = world
        self._tasks: dict[str, Task] = {}
        self._random = random.Random(0)
        self.requests: list[Json] = []
        """Every RunTask request, as it was sent."""
        self._launching = threading.Lock()
        self._replies: dict[str, Json] = {}
        self._lost: dict[str, str] = {}
        """For each run whose reply is lost, the request's token."""
        self._times_lost: Counter[str] = Counter()
        # At one task a call, this binds before Fargate's limit on launches does, which has a burst of 100.
        self._fargate_calls = Bucket(burst=20, refill_a_second=20)
        world.hosts.write_off_tasks, world.hosts.kill_containers = self._write_off, self._kill_containers

    def run_task(self, request: Json) -> Json:
        faults, token = self._world.faults.of(last_part(request.get("cluster", "default"))), request["clientToken"]
        if faults.run_task_hangs:
            while faults.run_task_hangs:
                time.sleep(0.25)
            raise AwsError("ServerException", "Service Unavailable. Please try again later.", status=503)
        if token not in self._replies:
            providers = {item["capacityProvider"] for item in request.get("capacityProviderStrategy") or []}
            if request.get("launchType") == "FARGATE" or providers & set(FARGATE_PROVIDERS):
                self._fargate_calls.take()
            self.requests.append(request)
            task = self.prepare(request)
            with self._launching:
                run = json.dumps([tag for tag in task.tags if tag["key"].endswith("/flow-run-id")])
                is_refused = faults.refuse_repeats and task.is_fargate and run in self._lost
                self._replies[token] = _refusal(_NO_CAPACITY) if is_refused else self._run(task)
                if faults.replies_to_lose and run not in self._lost:
                    faults.replies_to_lose -= 1
                    self._lost[run] = token
        if token in self._lost.values() and (faults.refuse_repeats or self._times_lost[token] < _SDK_ATTEMPTS):
            self._times_lost[token] += 1
            raise AwsError("GatewayTimeout", "The reply was lost.", status=504)
        return self._replies[token]

    def interrupt(self, request: Json) -> Json:
        self._tasks[last_part(request["task"])].stop("SpotInterruption", "Your Spot Task was interrupted.")
        return {}

    def kill(self, request: Json) -> Json:
        self._tasks[last_part(request["task"])].kill("EssentialContainerExited", "Essential container in task exited")
        return {}

    def freeze(self, request: Json) -> Json:
        """Its process hangs, and does not end."""
        container = self._tasks[last_part(request["task"])].container
        if isinstance(container, Process):
            container.freeze()
        return {}

    def health(self, request: Json) -> Json:
        return {"healthy": self._tasks[last_part(request["task"])].passes_health_check()}

    def metadata(self, task_id: str) -> Json:
        if task_id not in self._tasks:
            raise AwsError("NotFound", "Unable to get the task's metadata.", status=404)
        return self._tasks[task_id].metadata()

    def _write_off(self, host: Host, code: str, reason: str) -> None:
        for task in self._on(host):
            task.write_off(code, reason)

    def _kill_containers(self, host: Host) -> None:
        for task in self._on(host):
            task.kill_container()

    def _on(self, host: Host) -> list[Task]:
        return [task for task in list(self._tasks.values()) if task.host is host or task.id in host.tasks]

    def _visible(self, name: str) -> Task | None:
        task = self._tasks.get(last_part(name))
        return task if task and task.is_visible else None

    def _fargate_obstacle(self, task: Task) -> str | None:
        provider, faults = task.provider or "FARGATE", task.faults
        if faults.fargate_unavailable:
            return _NO_CAPACITY
        peers = [
            each for each in self.live(task.cluster) if each.is_fargate and (each.provider or "FARGATE") == provider
        ]
        if sum(each.needs.cpu for each in (*peers, task)) > faults.vcpu_quotas.get(provider, _AMPLE_VCPUS) * 1024:
            return "You've reached the limit on the number of vCPUs you can run concurrently"
        return None

    def _run(self, task: Task) -> Json:
        if task.is_fargate and (obstacle := self._fargate_obstacle(task)):
            return _refusal(obstacle)
        host = None
        if not (task.is_fargate or task.provider):
            # A launch type bypasses the providers, so nothing waits and nothing scales.
            placed = self._world.hosts.place(task.id, task.cluster, None, task.needs)
            if isinstance(placed, str):
                return _refusal(placed)
            host = placed
        self.launch(task).start(host)
        return {"tasks": [task.state], "failures": []}

    def prepare(self, request: Json) -> Task:
        cluster, ecs = last_part(request.get("cluster", "default")), self._world.backend.client("ecs")
        attached = self._cluster(cluster).get("capacityProviders", [])
        try:
            definition = ecs.describe_task_definition(taskDefinition=request["taskDefinition"])["taskDefinition"]
        except ClientError:
            raise AwsError("ClientException", "TaskDefinition not found.") from None
        strategy = request.get("capacityProviderStrategy") or []
        names, weights = [item["capacityProvider"] for item in strategy], [item.get("weight", 0) for item in strategy]
        _refuse_if(bool(strategy and request.get("launchType")), "A launch type and a strategy exclude each other.")
        _refuse_if(not set(names) <= set(attached), "A capacity provider is not associated with the cluster.")
        _refuse_if(bool(strategy) and not any(weights), "One capacity provider must have a weight above zero.")
        task = Task(
            self._world, cluster, definition, request, self._random.choices(names, weights)[0] if names else None
        )
        _check_request(request, definition, is_fargate=task.is_fargate)
        if sum(each.state["lastStatus"] == "PROVISIONING" for each in self.live(cluster)) >= _MAX_WAITING:
            raise AwsError("ClientException", "Tasks provisioning capacity limit exceeded.")
        return task

    def launch(self, task: Task) -> Task:
        self._tasks[task.id] = task
        return task

    def stop_task(self, request: Json) -> Json:
        task = self._visible(request["task"])
        if task is None:
            raise AwsError("InvalidParameterException", "The referenced task was not found.")
        task.stop("UserInitiated", request.get("reason", "Task stopped by user"))
        task.tags.clear()
        return {"task": task.state}

    def describe_tasks(self, request: Json) -> Json:
        _refuse_if(not 1 <= len(request["tasks"]) <= _PAGE, "Tasks must have between 1 and 100 items.")
        found = {name: self._visible(name) for name in request["tasks"]}
        with_tags = "TAGS" in request.get("include", [])
        return {
            "tasks": [{**task.state, "tags": task.tags if with_tags else []} for task in found.values() if task],
            "failures": [{"arn": name, "reason": "MISSING"} for name, task in found.items() if task is None],
        }

    def list_tasks(self, request: Json) -> Json:
        cluster = self._cluster(last_part(request["cluster"]))["clusterName"]
        _refuse_if({"startedBy", "desiredStatus"} <= set(request), "startedBy must be the only filter.")
        wanted = {"desiredStatus": request.get("desiredStatus", "RUNNING")}
        if "startedBy" in request:
            wanted["startedBy"] = request["startedBy"]
        if "containerInstance" in request:
            wanted["containerInstanceArn"] = request["containerInstance"]
        if "family" in request:
            wanted["group"] = f"family:{request['family']}"
        if "serviceName" in request:
            wanted["group"] = f"service:{request['serviceName']}"
        tasks = [task for task in list(self._tasks.values()) if task.cluster == cluster and task.is_visible]
        arns = [task.arn for task in tasks if wanted.items() <= task.state.items()]
        start = int(request.get("nextToken", 0))
        more = {"nextToken": str(start + _PAGE)} if len(arns) > start + _PAGE else {}
        return {"taskArns": arns[start : start + _PAGE], **more}

    def put_cluster_capacity_providers(self, request: Json) -> None:
        in_use = {task.provider for task in self.live(last_part(request["cluster"])) if task.provider}
        if not in_use <= set(request["capacityProviders"]):
            raise AwsError("ResourceInUseException", "The specified capacity provider is in use and cannot be removed.")

    def delete_cluster(self, request: Json) -> None:
        if self.live(last_part(request["cluster"])):
            raise AwsError("ClusterContainsTasksException", "The Cluster cannot be deleted while Tasks are active.")
        if self._world.hosts.list_container_instances(request)["containerInstanceArns"]:
            raise AwsError("ClusterContainsContainerInstancesException", "The Cluster has active Container Instances.")

    def live(self, cluster: str) -> list[Task]:
        return [task for task in list(self._tasks.values()) if task.cluster == cluster and not task.is_stopped]

    def _cluster(self, name: str) -> Json:
        found = self._world.backend.client("ecs").describe_clusters(clusters=[name])["clusters"]
        if not found or found[0]["status"] != "ACTIVE":
            raise AwsError("ClusterNotFoundException", "Cluster not found.")
        return dict(found[0])


def service_quota(request: Json, faults: Faults) -> Json:
    provider = _QUOTAS[request["ServiceCode"], request["QuotaCode"]]
    return {"Quota": {**request, "Value": faults.vcpu_quotas.get(provider, _AMPLE_VCPUS)}}


def _check_request(request: Json, definition: Json, *, is_fargate: bool) -> None:
    network = request.get("networkConfiguration", {}).get("awsvpcConfiguration")
    _refuse_if(definition["status"] != "ACTIVE", "TaskDefinition is inactive")
    _refuse_if(
        (definition.get("networkMode") == "awsvpc") != bool(network), "Network Configuration must match the mode."
    )
    _refuse_if(
        not is_fargate and bool(network) and network.get("assignPublicIp") == "ENABLED",
        "Assign public IP is not supported for this launch type.",
    )
    _refuse_if(
        is_fargate and "FARGATE" not in definition.get("requiresCompatibilities", []),
        "Task definition does not support launch_type FARGATE.",
    )
    _refuse_if(
        is_fargate and bool(request.get("placementStrategy")), "Placement strategies are not supported with FARGATE."
    )
    size = definition | request.get("overrides", {})
    _refuse_if(
        is_fargate and not _is_fargate_size(int(size["cpu"]), int(size["memory"])),
        "No Fargate configuration exists for given values.",
    )
    _refuse_if(len(json.dumps(request.get("overrides", {}))) > _MAX_OVERRIDES, "Container Overrides are too long.")
    _refuse_if(not re.fullmatch(r"[\w/-]{0,128}", request.get("startedBy", "")), "startedBy is not valid.")
    tags = "".join(tag["key"] + tag["value"] for tag in request.get("tags", []))
    _refuse_if(not re.fullmatch(r"[\w +=.:/@-]*", tags), "Some tags contain invalid characters.")


def _is_fargate_size(cpu: int, memory: int) -> bool:
    least, most, step = _FARGATE_GIB.get(cpu, (1, 0, 1))
    return (cpu, memory) == (256, 512) or memory in range(least * 1024, most * 1024 + 1, step * 1024)


def _refusal(reason: str) -> Json:
    return {"tasks": [], "failures": [{"reason": reason}]}


def _refuse_if(fault: bool, message: str) -> None:
    if fault:
        raise AwsError("InvalidParameterException", message)
