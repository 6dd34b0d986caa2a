"""The base job template of an `ecs` work pool."""

import shlex
from typing import Any

from cdktf_prefect_ecs.claim import MODULE_VARIABLE, SIGTERM_BEHAVIOR
from cdktf_prefect_ecs.contract.job_template import CERTIFICATE_VARIABLE, CLAIM_COMMAND, CLAIM_VARIABLE
from cdktf_prefect_ecs.contract.names import CONTAINER_NAME, RESULT_BLOCK_TYPE, pool_task_marker
from cdktf_prefect_ecs.flow_task.default_storage import BLOCK_VARIABLE
from cdktf_prefect_ecs.flow_task.outages import SECONDS_VARIABLE
from cdktf_prefect_ecs.orchestration.accepted_variables import accepted_variables
from cdktf_prefect_ecs.orchestration.job_variables import allow_lists, known_names, variables_schema
from cdktf_prefect_ecs.orchestration.placement import Placement
from cdktf_prefect_ecs.orchestration.programs import code_of
from cdktf_prefect_ecs.spec.capacity import facts_of
from cdktf_prefect_ecs.spec.ecs_defaults import with_ecs_defaults
from cdktf_prefect_ecs.spec.pool import Pool
from cdktf_prefect_ecs.spec.runtime import sidecars_share

# The claim's text is in the task definition, since RunTask's overrides may have only 8192 characters.
_CLAIM_THEN_COMMAND = shlex.join(CLAIM_COMMAND) + " {{ command }}"

# These make the worker swap its own credential for an ECS secret. Otherwise RunTask carries it in plain text.
_SECRET_FIELDS = {
    "PREFECT_API_KEY": "prefect_api_key_secret_arn",
    "PREFECT_API_AUTH_STRING": "prefect_api_auth_string_secret_arn",
}


def base_job_template(pool: Pool, *, image: str, placement: Placement) -> dict[str, Any]:
    variables = variables_schema(pool, image, allows_docker_hub=placement.allows_docker_hub)
    variables["properties"] |= allow_lists(
        pool.runtime, task_role_arn=placement.task_role_arn, secrets=_secrets(placement)
    )
    return {
        "variables": variables | known_names(variables["properties"], accepted_variables(pool, placement)),
        "job_configuration": {
            "name": "{{ name }}",
            "command": _CLAIM_THEN_COMMAND,
            "env": "{{ env }}",
            "labels": "{{ labels }}",
            "cluster": placement.cluster_arn,
            "container_name": CONTAINER_NAME,
            # ECS allows one registration a second, so a restarted worker must find its old revisions.
            "match_latest_revision_in_family": True,
            **{_SECRET_FIELDS[setting]: source for setting, source in placement.secrets.items()},
            "task_definition": with_ecs_defaults(_task_definition(pool, placement)),
            "task_run_request": _run_request(pool, placement),
        },
    }


def _task_definition(pool: Pool, placement: Placement) -> dict[str, Any]:
    extension = pool.runtime.extension
    # An essential container that ends takes the flow with it.
    sidecars = [
        {
            "essential": False,
            "logConfiguration": placement.log_configuration,
            **sidecar,
            "image": placement.sidecar_images[sidecar["name"]],
        }
        for sidecar in extension.sidecars
    ]
    return {
        **extension.definition,
        **_capacity_fields(pool),
        # Without this, the worker drops the subnets and security group of an EC2 task.
        "networkMode": "awsvpc",
        # A run's own size is an override, so that it needs no new revision.
        "cpu": str(pool.task.cpu),
        "memory": str(pool.task.memory_mib),
        "executionRoleArn": placement.execution_role_arn,
        "taskRoleArn": "{{ task_role_arn }}" if pool.runtime.task_role_arns else placement.task_role_arn,
        "containerDefinitions": [_container(pool, placement), *sidecars],
    }


def _capacity_fields(pool: Pool) -> dict[str, Any]:
    own = facts_of(pool.capacity, pool.task).task_definition_fields()
    if pool.fallback is None:
        return own
    # One definition serves the pool's capacity and its fallback, since ECS allows only one registration a second.
    other = facts_of(pool.fallback.capacity, pool.task).task_definition_fields()
    other.pop("ephemeralStorage", None)
    both = sorted({*own["requiresCompatibilities"], *other["requiresCompatibilities"]})
    return other | own | {"requiresCompatibilities": both}


def _container(pool: Pool, placement: Placement) -> dict[str, Any]:
    login = placement.registry_login_arn
    optional = {
        "resourceRequirements": pool.task.gpus and [{"type": "GPU", "value": str(pool.task.gpus)}],
        "secrets": "{{ secrets }}" if pool.runtime.deployment_secret_arns else _secrets(placement),
        "repositoryCredentials": login and {"credentialsParameter": login},
        # ECS Exec leaves child processes behind, which only an init process reaps.
        "linuxParameters": pool.runtime.ecs_exec and {"initProcessEnabled": True},
    }
    return {
        "name": CONTAINER_NAME,
        "image": "{{ image }}",
        "essential": True,
        "stopTimeout": placement.stop_seconds,
        "environment": [{"name": name, "value": value} for name, value in _environment(pool, placement).items()],
        "logConfiguration": placement.log_configuration,
        **{name: value for name, value in optional.items() if value},
        **_size_beside_sidecars(pool),
        **pool.runtime.extension.container,
    }


def _size_beside_sidecars(pool: Pool) -> dict[str, int]:
    """Return the flow container's size, less the sidecars'. The worker would give it the whole task, which ECS
    refuses."""
    cpu, memory = sidecars_share(pool.runtime.extension)
    return {"cpu": pool.task.cpu - cpu, "memory": pool.task.memory_mib - memory} if cpu or memory else {}


def _secrets(placement: Placement) -> list[dict[str, str]]:
    return [{"name": name, "valueFrom": source} for name, source in placement.flow_secrets.items()]


def _environment(pool: Pool, placement: Placement) -> dict[str, str]:
    settings = {
        # Tasks on EC2 cannot reach instance metadata, where SDKs would find the region.
        "AWS_DEFAULT_REGION": placement.region,
        "AWS_REGION": placement.region,
        # The waits double, so a call that fails while Prefect answers others is given up after about 20 minutes.
        "PREFECT_CLIENT_MAX_RETRIES": "9",
        # Prefect answers 500 when its database drops a connection, and a load balancer 504 when a replica has died.
        "PREFECT_CLIENT_RETRY_EXTRA_CODES": "500,504",
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(placement.heartbeat_seconds),
        SECONDS_VARIABLE: str(pool.retries.outage_seconds),
        f"{MODULE_VARIABLE}SITECUSTOMIZE": code_of("flow_task/start_up"),
        f"{MODULE_VARIABLE}PREFECT_ECS_BUNDLES": code_of("flow_task/bundles"),
        f"{MODULE_VARIABLE}PREFECT_ECS_FUTURES": code_of("flow_task/futures"),
        f"{MODULE_VARIABLE}PREFECT_ECS_OUTAGES": code_of("flow_task/outages"),
    }
    if pool.retries.rerun_interrupted:
        # On SIGTERM the flow then sets no state, and the controller decides. `reschedule` would rerun it without limit.
        settings[SIGTERM_BEHAVIOR] = "relinquish"
    if placement.api_certificate:
        settings[CERTIFICATE_VARIABLE] = placement.api_certificate
    if placement.result_block:
        settings[BLOCK_VARIABLE] = f"{RESULT_BLOCK_TYPE}/{placement.result_block}"
        settings[f"{MODULE_VARIABLE}PREFECT_ECS_DEFAULT_STORAGE"] = code_of("flow_task/default_storage")
    return settings | dict(pool.runtime.env) | {CLAIM_VARIABLE: code_of("claim")}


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
                "securityGroups": [placement.security_group_id, *pool.runtime.security_group_ids],
                "assignPublicIp": "DISABLED",
            }
        },
        "startedBy": pool_task_marker(placement.installation, pool.name),
        "enableECSManagedTags": True,
        # The worker adds the run's labels.
        "tags": [{"key": key, "value": value} for key, value in placement.tags.items()],
        "overrides": {
            **size,
            "containerOverrides": [
                {
                    "name": CONTAINER_NAME,
                    "command": _CLAIM_THEN_COMMAND,
                    "environment": "{{ env }}",
                    **(_size_beside_sidecars(pool) or size),
                }
            ],
        },
        **facts_of(pool.capacity, pool.task).run_task_fields(),
    }
    if pool.runtime.ecs_exec:
        request["enableExecuteCommand"] = True
    return request
