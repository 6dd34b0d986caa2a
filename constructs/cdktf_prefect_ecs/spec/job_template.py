"""The base job template of an `ecs` work pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cdktf_prefect_ecs.sizing.tasks import MIN_CPU, MIN_MEMORY_MIB
from cdktf_prefect_ecs.spec.capacity import Ec2
from cdktf_prefect_ecs.spec.names import pool_task_marker
from cdktf_prefect_ecs.spec.pool import Pool

# Under any other name, the observer counts a sidecar's exit code as the flow's.
CONTAINER_NAME = "prefect"
FLOW_RUN_TAG = "prefect.io/flow-run-id"

# These make the worker swap its own credential for an ECS secret. Otherwise RunTask carries it in plain text.
_SECRET_FIELDS = {
    "PREFECT_API_KEY": "prefect_api_key_secret_arn",
    "PREFECT_API_AUTH_STRING": "prefect_api_auth_string_secret_arn",
}


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where and as whom a pool's tasks run. These are literals in the template, so no deployment moves them."""

    region: str
    cluster_arn: str
    provider_weights: Mapping[str, int]
    subnet_ids: Sequence[str]
    security_group_id: str
    execution_role_arn: str
    task_role_arn: str
    log_configuration: Mapping[str, Any]
    secrets: Mapping[str, str]
    stop_seconds: int


def task_family_pattern(pool: str) -> str:
    """An IAM pattern for the families that a worker registers: `prefect_<pool>_<deployment or flow id>`."""
    # Spelling out the UUID keeps pool `a` away from the families of pool `a_b`.
    return f"prefect_{pool}_????????-????-????-????-????????????"


def base_job_template(pool: Pool, *, image: str, placement: Placement) -> dict[str, Any]:
    return {
        "variables": _variables(pool, image),
        "job_configuration": {
            "name": "{{ name }}",
            "command": "{{ command }}",
            "env": "{{ env }}",
            "labels": "{{ labels }}",
            "cluster": placement.cluster_arn,
            "container_name": CONTAINER_NAME,
            # ECS allows one registration a second, so a restarted worker must find its old revisions.
            "match_latest_revision_in_family": True,
            **{_SECRET_FIELDS[setting]: source for setting, source in placement.secrets.items()},
            "task_definition": _task_definition(pool, placement),
            "task_run_request": _run_request(pool, placement),
        },
    }


def _task_definition(pool: Pool, placement: Placement) -> dict[str, Any]:
    return {
        "requiresCompatibilities": ["EC2" if isinstance(pool.capacity, Ec2) else "FARGATE"],
        # Without this, the worker drops the subnets and security group of an EC2 task.
        "networkMode": "awsvpc",
        # A run's own size is an override, so that it needs no new revision.
        "cpu": str(pool.task.cpu),
        "memory": str(pool.task.memory_mib),
        "executionRoleArn": placement.execution_role_arn,
        "taskRoleArn": placement.task_role_arn,
        "containerDefinitions": [
            {
                "name": CONTAINER_NAME,
                "image": "{{ image }}",
                "essential": True,
                "stopTimeout": placement.stop_seconds,
                # Tasks on EC2 cannot reach instance metadata, where SDKs would find the region.
                "environment": [
                    {"name": name, "value": placement.region} for name in ("AWS_DEFAULT_REGION", "AWS_REGION")
                ],
                "logConfiguration": placement.log_configuration,
            }
        ],
    }


def _run_request(pool: Pool, placement: Placement) -> dict[str, Any]:
    size = {"cpu": "{{ cpu }}", "memory": "{{ memory }}"}
    request: dict[str, Any] = {
        "cluster": placement.cluster_arn,
        # A launch type would bypass the providers: no scale-out, and RESOURCE:CPU at once.
        "capacityProviderStrategy": [
            {"capacityProvider": provider, "weight": weight, "base": 0}
            for provider, weight in placement.provider_weights.items()
        ],
        "networkConfiguration": {
            "awsvpcConfiguration": {
                "subnets": list(placement.subnet_ids),
                "securityGroups": [placement.security_group_id],
                "assignPublicIp": "DISABLED",
            }
        },
        "startedBy": pool_task_marker(pool.name),
        "enableECSManagedTags": True,
        "tags": "{{ labels }}",
        "overrides": {
            **size,
            "containerOverrides": [
                {"name": CONTAINER_NAME, "command": "{{ command }}", "environment": "{{ env }}", **size}
            ],
        },
    }
    if isinstance(pool.capacity, Ec2):
        # Filling one host before the next leaves empty hosts, and ECS scales in only those.
        request["placementStrategy"] = [{"type": "binpack", "field": "memory"}]
    return request


def _variables(pool: Pool, image: str) -> dict[str, Any]:
    optional_text = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    return {
        "type": "object",
        # The worker would ignore any other variable in silence.
        "additionalProperties": False,
        "patternProperties": {r"^(env|labels)\.": {}},
        "properties": {
            "image": {
                "title": "Image",
                "description": "For a public image, `prefect-ecs image NAME` prints the cached name to use here.",
                "type": "string",
                "default": image,
            },
            # The pool's limit is sized for its task, so a larger one could not be placed.
            "cpu": _bounded("CPU", "CPU units; 1024 is one vCPU.", MIN_CPU, pool.task.cpu),
            "memory": _bounded("Memory", "MiB.", MIN_MEMORY_MIB, pool.task.memory_mib),
            "env": {
                "title": "Environment Variables",
                "description": "Sent in plain text in the RunTask request, so keep secrets out.",
                "type": "object",
            },
            "labels": {"title": "Labels", "description": "Tags for the ECS task.", "type": "object"},
            "command": {"title": "Command", "description": "Replaces `prefect flow-run execute`.", **optional_text},
            "name": {"title": "Name", "description": "A name for the run's infrastructure.", **optional_text},
        },
    }


def _bounded(title: str, description: str, minimum: int, maximum: int) -> dict[str, Any]:
    bounds = {"minimum": minimum, "maximum": maximum, "default": maximum}
    return {"title": title, "description": description, "type": "integer", **bounds}
