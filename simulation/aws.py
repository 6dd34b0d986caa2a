"""Stand-ins for the controller's boto3 clients. Each call takes time, in which other actors move."""

import json
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from botocore.exceptions import ClientError

from simulation.ecs import Ecs
from simulation.hosts import Hosts
from simulation.prefect_model.records import Json
from simulation.world import World

SUBNET = "subnet-0123456789abcdef0"


class _Errors:
    """Botocore makes each of a client's exceptions on demand."""

    def __getattr__(self, name: str) -> type[Exception]:
        setattr(self, name, error := type(name, (Exception,), {}))
        return error


class _Client:
    exceptions = _Errors()

    def get_paginator(self, operation: str) -> Any:
        def paginate(**request: Any) -> Iterator[Json]:
            yield getattr(self, operation)(**request)

        return SimpleNamespace(paginate=paginate)


class EcsClient(_Client):
    def __init__(self, world: World, ecs: Ecs) -> None:
        self._world, self._ecs = world, ecs

    def list_tasks(self, **request: Any) -> Json:
        self._reach("ListTasks")
        wanted = request.get("desiredStatus", "RUNNING")
        tasks = [task for task in self._ecs.tasks.values() if task.fields["startedBy"] == request["startedBy"]]
        return {"taskArns": [task.arn for task in tasks if task.fields["desiredStatus"] == wanted and task.is_known]}

    def describe_tasks(self, *, tasks: list[str], **_: Any) -> Json:
        self._reach("DescribeTasks")
        known = [arn for arn in tasks if self._ecs.tasks[arn].is_known]
        return {
            "tasks": [self._ecs.tasks[arn].described() for arn in known],
            "failures": [{"arn": arn, "reason": "MISSING"} for arn in tasks if arn not in known],
        }

    def stop_task(self, *, task: str, reason: str, **_: Any) -> None:
        self._reach("StopTask")
        if not self._ecs.stop_task(task, reason):
            raise _error("InvalidParameterException", "StopTask")

    def list_container_instances(self, **_: Any) -> Json:
        self._reach("ListContainerInstances")
        return {"containerInstanceArns": [host.arn for host in self._ecs.hosts.all if host.status != "INACTIVE"]}

    def describe_container_instances(self, **request: Any) -> Json:
        self._reach("DescribeContainerInstances")
        return {"containerInstances": [self._ecs.hosts.named(arn).described() for arn in request["containerInstances"]]}

    def update_container_instances_state(self, **request: Any) -> None:
        self._reach("UpdateContainerInstancesState")
        for host in map(self._ecs.hosts.named, request["containerInstances"]):
            host.status = host.status if host.status == "INACTIVE" else request["status"]
            self._world.note(f"{host.id} is {host.status}")

    def deregister_container_instance(self, **request: Any) -> None:
        self._reach("DeregisterContainerInstance")
        hosts = self._ecs.hosts
        hosts.deregister(hosts.named(request["containerInstance"]), "Container instance deregistration forced by user")

    def _reach(self, operation: str) -> None:
        self._world.clock.sleep(0.05)
        if self._world.has("ecs-away"):
            self._world.clock.sleep(30)
            raise _error("ServerException", operation)


class Instances:
    """EC2 and Auto Scaling."""

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts

    def describe_subnets(self, **_: Any) -> Json:
        return {"Subnets": [{"SubnetId": SUBNET, "AvailableIpAddressCount": 4000}]}

    def get_paginator(self, _describe_instances: str) -> Any:
        def paginate(**request: Any) -> Any:
            state = self._hosts.named(request["Filters"][0]["Values"][0]).instance_state
            return SimpleNamespace(search=lambda _: [state])

        return SimpleNamespace(paginate=paginate)

    def describe_instance_status(self, **request: Any) -> Json:
        status = {
            "Status": "impaired" if self._hosts.fails_checks(self._hosts.named(*request["InstanceIds"])) else "ok"
        }
        return {"InstanceStatuses": [{"SystemStatus": status, "InstanceStatus": status}]}

    def describe_scaling_activities(self, **request: Any) -> Json:
        return {"Activities": self._hosts.activities[: request["MaxRecords"]]}

    def terminate_instance_in_auto_scaling_group(self, **request: Any) -> None:
        self._hosts.terminate(self._hosts.named(request["InstanceId"]))

    def complete_lifecycle_action(self, **request: Any) -> None:
        self._hosts.shut_down(self._hosts.named(request["InstanceId"]))


class Logs(_Client):
    def __init__(self, ecs: Ecs) -> None:
        self._ecs = ecs

    def get_log_events(self, **request: Any) -> Json:
        id = request["logStreamName"].rpartition("/")[2]
        lines = next(task.log for task in self._ecs.tasks.values() if task.arn.endswith(id))
        return {"events": [{"message": line} for line in lines], "nextBackwardToken": "first"}

    def filter_log_events(self, **request: Any) -> Json:
        """The event archive, which has every stop."""
        id = request["filterPattern"].strip('"')
        stopped = [task for task in self._ecs.tasks.values() if task.is_stopped and task.arn.endswith(id)]
        return {"events": [{"message": json.dumps({"detail": task.event_detail()})} for task in stopped]}


class Table(_Client):
    """DynamoDB, with only the conditions that the controller's locks use."""

    def __init__(self) -> None:
        self.items: dict[str, Json] = {}
        self.pause: Callable[[], None] = lambda: None

    def scan(self, **_: Any) -> Json:
        return {"Items": list(self.items.values())}

    def get_item(self, **request: Any) -> Json:
        self.pause()
        item = self.items.get(request["Key"]["key"]["S"])
        return {"Item": item} if item else {}

    def put_item(self, **request: Any) -> Json:
        key = request["Item"]["key"]["S"]
        old = self._checked(key, request)
        self.items[key] = request["Item"]
        return {"Attributes": old} if old else {}

    def delete_item(self, **request: Any) -> None:
        self._checked(key := request["Key"]["key"]["S"], request)
        self.items.pop(key, None)

    def _checked(self, key: str, request: Json) -> Json:
        self.pause()
        old, values = self.items.get(key, {}), request.get("ExpressionAttributeValues", {})
        clauses: dict[str, Callable[[], bool]] = {
            "attribute_not_exists(holder)": lambda: "holder" not in old,
            "expires < :now": lambda: int(old["expires"]["N"]) < int(values[":now"]["N"]),
            "holder = :token": lambda: old.get("holder") == values[":token"],
        }
        condition = request.get("ConditionExpression")
        if condition and not any(clauses[clause]() for clause in condition.split(" OR ")):
            raise self.exceptions.ConditionalCheckFailedException
        return old


def clients(world: World, ecs: Ecs, table: Table) -> Any:
    return SimpleNamespace(
        ecs=EcsClient(world, ecs),
        logs=Logs(ecs),
        dynamodb=table,
        ec2=Instances(ecs.hosts),
        autoscaling=Instances(ecs.hosts),
        quotas=SimpleNamespace(get_service_quota=lambda **_: {"Quota": {"Value": 4000}}),
        secrets=None,
    )


def _error(code: str, operation: str) -> ClientError:
    return ClientError({"Error": {"Code": code, "Message": code}}, operation)
