"""Carries out the verdicts on our own hosts, and keeps what they rest on in the pool's record."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields

from botocore.exceptions import ClientError

from cdktf_prefect_ecs.controller.host_starts import Evidence, Start
from cdktf_prefect_ecs.controller.host_verdicts import History, Host, Step
from cdktf_prefect_ecs.controller.watched_pool import WatchedPool
from cdktf_prefect_ecs.controller.workspace import Workspace

# ECS adds it to the group of a provider with managed draining.
_DRAINING_HOOK = "ecs-managed-draining-termination-hook"
_TIMES = [field.name for field in fields(History)]


def recall_history(workspace: Workspace, host: Host) -> History:
    return History(**{name: (workspace.recall(name) or {}).get(host.arn) for name in _TIMES})


def recall_evidence(workspace: Workspace) -> Evidence:
    failures = {task: Start(*start) for task, start in (workspace.recall("failed_starts") or {}).items()}
    return Evidence(failures=failures, blamed=workspace.recall("blamed_images") or {})


def remember(workspace: Workspace, histories: Mapping[str, History], evidence: Evidence) -> None:
    times = {
        name: {arn: time for arn, history in histories.items() if (time := getattr(history, name)) is not None}
        for name in _TIMES
    }
    failures = {task: list(start) for task, start in evidence.failures.items()}
    workspace.remember(**times, failed_starts=failures, blamed_images=dict(evidence.blamed))


def take(pool: WatchedPool, host: Host, step: Step) -> None:
    """Each step may be taken again, and is, until its effect shows."""
    ecs, cluster = pool.aws.ecs, pool.watch.cluster_arn
    if step is Step.WAIT:
        return
    if step is Step.DRAIN:
        ecs.update_container_instances_state(cluster=cluster, containerInstances=[host.arn], status="DRAINING")
    elif step is Step.DEREGISTER:
        # ECS may have done so itself.
        with _unless("InvalidParameterException"):
            ecs.deregister_container_instance(cluster=cluster, containerInstance=host.arn, force=True)
    else:
        _terminate(pool, host, skip_draining=step is Step.TERMINATE_NOW)
    print(json.dumps({"pool": pool.name, "host": host.instance_id, "step": step.name.lower()}))


def _terminate(pool: WatchedPool, host: Host, *, skip_draining: bool) -> None:
    # It may be terminating already.
    with _unless("ValidationError", "ScalingActivityInProgress"):
        pool.aws.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=host.instance_id, ShouldDecrementDesiredCapacity=False
        )
    if skip_draining and pool.watch.hosts:
        # The instance may not have reached the hook yet.
        with _unless("ValidationError"):
            pool.aws.autoscaling.complete_lifecycle_action(
                AutoScalingGroupName=pool.watch.hosts.name,
                LifecycleHookName=_DRAINING_HOOK,
                InstanceId=host.instance_id,
                LifecycleActionResult="CONTINUE",
            )


@contextmanager
def _unless(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] not in codes:
            raise
