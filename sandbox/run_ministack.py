"""MiniStack, with seven gaps closed from inside, and fewer, quicker cold starts. Runs on the sandbox's own Python."""

import io
import json
import os
import shlex
import tempfile
import threading
import time
from functools import cache, partial, reduce
from typing import Any
from zipfile import ZipFile

from ministack.app import main
from ministack.core import lambda_runtime
from ministack.services import autoscaling, cloudwatch_logs, ec2, eventbridge, lambda_svc, rds

# Enough for two batches of events and a sweep, so that between deploys no call waits.
_ENVIRONMENTS = 3
_WARM_WAIT_SECONDS = 60
_unpacking = threading.Lock()


def update_group(parameters: Any) -> Any:
    """MiniStack ignores a new launch template version."""
    group = autoscaling._asgs.get(autoscaling._p(parameters, "AutoScalingGroupName"))
    if group and (version := autoscaling._p(parameters, "LaunchTemplate.Version")):
        group["LaunchTemplate"]["Version"] = version
    return autoscaling._update_asg(parameters)


def describe_endpoints(parameters: Any) -> Any:
    """MiniStack ignores the filter by VPC."""
    ids, vpcs = ec2._parse_member_list(parameters, "VpcEndpointId"), ec2._parse_filters(parameters).get("vpc-id")
    found = [
        endpoint
        for endpoint in ec2._vpc_endpoints.values()
        if (not ids or endpoint["VpcEndpointId"] in ids) and (not vpcs or endpoint["VpcId"] in vpcs)
    ]
    items = "".join(map(ec2._vpce_fields_xml, found))
    return ec2._xml(200, "DescribeVpcEndpointsResponse", f"<vpcEndpointSet>{items}</vpcEndpointSet>")


def restore_database(parameters: Any) -> Any:
    """MiniStack ignores most settings of a restore."""
    reply = rds._restore_from_snapshot(parameters)
    if reply[0] == 200:
        rds._modify_db_instance({**parameters, "ApplyImmediately": ["true"]})
    return reply


def deliver(
    target: Any, event: Any, rule: Any, view: Any = None, *, otherwise: Any = eventbridge._invoke_target
) -> None:
    """MiniStack drops events whose target is a log group."""
    _, is_log_group, group = target["Arn"].partition(":log-group:")
    if not is_log_group:
        otherwise(target, event, rule, view)
        return
    message = json.dumps((view or eventbridge._pattern_event_view(event)).event_with_detail())
    stream = {"logGroupName": group, "logStreamName": "events"}
    cloudwatch_logs._create_log_stream(stream)
    cloudwatch_logs._put_log_events(
        {**stream, "logEvents": [{"timestamp": int(time.time() * 1000), "message": message}]}
    )


def log_filter(pattern: str) -> Any:
    """MiniStack splits a quoted term at its spaces, ignores case, and does not know `?` for alternatives."""
    if pattern.startswith("{"):
        return json_filter(pattern)
    terms = shlex.split(pattern)
    needs = any if all(term.startswith("?") for term in terms) and terms else all
    return lambda message: needs(term.removeprefix("?") in message for term in terms)


def json_filter(pattern: str) -> Any:
    """Only alternatives that each compare one field. MiniStack lets every event pass."""
    wanted = []
    for condition in pattern.strip("{ }").split(" || "):
        path, operator, value = condition.split(" ", 2)
        wanted.append((path.split(".")[1:], json.loads({"=": value, "IS": value.lower()}[operator])))

    def field(event: Any, path: list[str]) -> Any:
        return reduce(lambda part, name: part.get(name) if isinstance(part, dict) else None, path, event)

    return lambda message: any(field(json.loads(message), path) == value for path, value in wanted)


def function_credentials(function: Any, *, otherwise: Any = lambda_runtime.execution_credentials) -> Any:
    """MiniStack gives every function the same credentials, and the front must know its role."""
    return otherwise(function) | {"AWS_SESSION_TOKEN": function["Role"]}


def cold_start(worker: Any, *, otherwise: Any = lambda_runtime.Worker._spawn) -> None:
    """MiniStack unpacks the layers anew for each execution environment, which then compiles all of Prefect again."""
    function = worker.config
    with _unpacking:
        folders = map(_unpacked, filter(None, map(lambda_svc._resolve_layer_zip, function.get("Layers", []))))
        layers = {"_LAMBDA_LAYERS_DIRS": os.pathsep.join(folders)}
    variables = function.get("Environment", {}).get("Variables", {}) | layers
    worker.config = function | {"Layers": [], "Environment": {"Variables": variables}}
    try:
        otherwise(worker)
    finally:
        worker.config = function


def acquire_environment(*function: Any, otherwise: Any = lambda_svc.acquire_worker, **version: Any) -> Any:
    """A cold start costs this machine seconds of CPU, so a deploy's many calls first wait for a warm environment."""
    give_up = time.monotonic() + _WARM_WAIT_SECONDS
    while time.monotonic() < give_up:
        worker, how = otherwise(*function, **version, max_concurrency=_ENVIRONMENTS)
        if worker:
            return worker, how
        time.sleep(0.1)
    return otherwise(*function, **version)


@cache
def _unpacked(layer: bytes) -> str:
    folder = tempfile.mkdtemp(prefix="layer-")
    with ZipFile(io.BytesIO(layer)) as files:
        files.extractall(folder)
    return folder


if __name__ == "__main__":
    # The models publish events as `aws.ecs`.
    eventbridge._put_events = partial(eventbridge._put_events, allow_aws_source=True)
    autoscaling._ACTION_MAP["UpdateAutoScalingGroup"] = update_group
    ec2._ACTION_MAP["DescribeVpcEndpoints"] = describe_endpoints
    rds._ACTION_MAP["RestoreDBInstanceFromDBSnapshot"] = restore_database
    eventbridge._invoke_target = deliver
    cloudwatch_logs._compile_filter_pattern = log_filter
    lambda_runtime.execution_credentials = function_credentials
    lambda_runtime.Worker._spawn = cold_start
    lambda_svc.acquire_worker = acquire_environment
    main()
