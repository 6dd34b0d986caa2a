"""MiniStack, with five gaps closed from inside. Runs on the sandbox's own Python."""

import json
import shlex
import time
from functools import partial
from typing import Any

from ministack.app import main
from ministack.core import lambda_runtime
from ministack.services import autoscaling, cloudwatch_logs, eventbridge


def update_group(parameters: Any) -> Any:
    """MiniStack ignores a new launch template version."""
    group = autoscaling._asgs.get(autoscaling._p(parameters, "AutoScalingGroupName"))
    if group and (version := autoscaling._p(parameters, "LaunchTemplate.Version")):
        group["LaunchTemplate"]["Version"] = version
    return autoscaling._update_asg(parameters)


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
    terms = shlex.split(pattern)
    needs = any if all(term.startswith("?") for term in terms) and terms else all
    return lambda message: needs(term.removeprefix("?") in message for term in terms)


def function_credentials(function: Any, *, otherwise: Any = lambda_runtime.execution_credentials) -> Any:
    """MiniStack gives every function the same credentials, and the front must know its role."""
    return otherwise(function) | {"AWS_SESSION_TOKEN": function["Role"]}


if __name__ == "__main__":
    # The models publish events as `aws.ecs`.
    eventbridge._put_events = partial(eventbridge._put_events, allow_aws_source=True)
    autoscaling._ACTION_MAP["UpdateAutoScalingGroup"] = update_group
    eventbridge._invoke_target = deliver
    cloudwatch_logs._compile_filter_pattern = log_filter
    lambda_runtime.execution_credentials = function_credentials
    main()
