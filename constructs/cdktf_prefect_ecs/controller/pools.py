"""Keeps a work pool as declared."""

from dataclasses import replace

from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.objects import WorkPool
from prefect.exceptions import ObjectNotFound

from cdktf_prefect_ecs.controller.ownership import Description, limit_to_apply, name_taken
from cdktf_prefect_ecs.controller.queues import apply_queues
from cdktf_prefect_ecs.controller.usage import is_in_use
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.spec.requests import DesiredPool


def apply(workspace: Workspace, desired: DesiredPool) -> str:
    pool = _read(workspace, desired.name)
    if pool is None:
        pool = workspace.client.create_work_pool(
            WorkPoolCreate(
                name=desired.name,
                type="ecs",
                description=str(Description(desired.description, workspace.owner)),
                base_job_template=desired.job_template,
                concurrency_limit=desired.limit,
            )
        )
        outcome = "created"
    else:
        outcome = _update(workspace, desired, pool)
    workspace.remember(id=str(pool.id), limit=desired.limit)
    apply_queues(workspace, pool, desired.queues)
    return outcome


def remove(workspace: Workspace, desired: DesiredPool) -> str:
    if _read_ours(workspace, desired.name) is None:
        return "already gone"
    # Deleting a pool would leave its deployments without a queue, and their schedules silently dead.
    if desired.adopt or is_in_use(workspace.client, desired.name):
        pause(workspace, desired.name)
        return "kept, paused"
    workspace.client.delete_work_pool(desired.name)
    return "deleted"


def pause(workspace: Workspace, name: str) -> bool:
    """Pause the pool, marking the pause as ours unless a person got there first. False if no such pool is ours."""
    pool = _read_ours(workspace, name)
    if pool and not pool.is_paused:
        _set_paused(workspace, pool, True)
    return pool is not None


def lift_our_pause(workspace: Workspace, name: str) -> None:
    pool = _read_ours(workspace, name)
    if pool and Description.parse(pool.description).paused_by_us:
        _set_paused(workspace, pool, False)


def _set_paused(workspace: Workspace, pool: WorkPool, paused: bool) -> None:
    # One request, so that the pause and its mark never part.
    description = replace(Description.parse(pool.description), owner=workspace.owner, paused_by_us=paused)
    workspace.client.update_work_pool(pool.name, WorkPoolUpdate(is_paused=paused, description=str(description)))


def _update(workspace: Workspace, desired: DesiredPool, pool: WorkPool) -> str:
    found = Description.parse(pool.description)
    if not (desired.adopt or _is_ours(workspace, pool)):
        raise name_taken("work pool", desired.name, found.owner)
    if pool.type != "ecs":
        raise OperationError(
            f"The work pool {desired.name!r} has type {pool.type!r}, and Prefect cannot change a pool's type. "
            "Choose another name, then deploy again."
        )
    wanted = {
        "description": str(Description(desired.description, workspace.owner, found.paused_by_us and pool.is_paused)),
        "base_job_template": desired.job_template,
        "concurrency_limit": limit_to_apply(
            declared=desired.limit, last_declared=workspace.recall("limit"), live=pool.concurrency_limit
        ),
    }
    changes = {field: value for field, value in wanted.items() if getattr(pool, field) != value}
    if not changes:
        return "unchanged"
    workspace.client.update_work_pool(desired.name, WorkPoolUpdate.model_validate(changes))
    return "updated"


def _read(workspace: Workspace, name: str) -> WorkPool | None:
    try:
        return workspace.client.read_work_pool(name)
    except ObjectNotFound:
        return None


def _read_ours(workspace: Workspace, name: str) -> WorkPool | None:
    pool = _read(workspace, name)
    return pool if pool and _is_ours(workspace, pool) else None


def _is_ours(workspace: Workspace, pool: WorkPool) -> bool:
    remembered = workspace.recall("id") == str(pool.id)
    return Description.parse(pool.description).belongs_to(workspace.owner, remembered=remembered)
