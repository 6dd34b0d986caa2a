"""Keeps a work pool as declared."""

import time
from dataclasses import replace

from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.objects import WorkPool
from prefect.exceptions import ObjectNotFound

from cdktf_prefect_ecs.controller.ownership import Description, name_taken
from cdktf_prefect_ecs.controller.queues import apply_queues
from cdktf_prefect_ecs.controller.store import SweepProgress
from cdktf_prefect_ecs.controller.usage import is_in_use
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.spec.job_template import without_subnets
from cdktf_prefect_ecs.spec.requests import DesiredPool

_RESTORED = {"base_job_template", "concurrency_limit", "description"}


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
        workspace.remember(limit=desired.limit, ceiling=desired.limit, written=[desired.limit])
        outcome = "created"
    else:
        outcome = _update(workspace, desired, pool)
    if workspace.recall("since") is None:
        workspace.store.save_progress(desired.name, SweepProgress(swept_at=time.time()))
    workspace.remember(id=str(pool.id), since=workspace.recall("since") or time.time())
    apply_queues(workspace, pool, desired.queues)
    return outcome


def set_capacity(workspace: Workspace, desired: DesiredPool, capacity: int, *, avoided_subnets: list[str]) -> None:
    """Lower the limit to what can start now, or raise it again."""
    workspace.remember(capacity=capacity if capacity < desired.limit else None, avoided_subnets=avoided_subnets)
    if pool := _read_ours(workspace, desired.name):
        _update(workspace, desired, pool)


def remove(workspace: Workspace, desired: DesiredPool) -> str:
    workspace.store.forget_sweeps(desired.name)
    if (pool := _read_ours(workspace, desired.name)) is None:
        return "already gone"
    if desired.adopt and (before := workspace.recall("before_adoption")):
        # Its old workers can go on, unless a person paused it.
        is_paused = pool.is_paused and not Description.parse(pool.description).paused_by_us
        workspace.client.update_work_pool(desired.name, WorkPoolUpdate(**before, is_paused=is_paused))
        return "restored"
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
    if not _is_ours(workspace, pool):
        workspace.remember(before_adoption=pool.model_dump(mode="json", include=_RESTORED))
    wanted = {
        "description": str(Description(desired.description, workspace.owner, found.paused_by_us and pool.is_paused)),
        "base_job_template": without_subnets(desired.job_template, workspace.recall("avoided_subnets") or []),
        "concurrency_limit": (limit := _limit(workspace, desired.limit, pool.concurrency_limit)),
    }
    changes = {field: value for field, value in wanted.items() if getattr(pool, field) != value}
    if changes:
        workspace.client.update_work_pool(desired.name, WorkPoolUpdate.model_validate(changes))
    workspace.remember(written=[limit])
    return "updated" if changes else "unchanged"


def _limit(workspace: Workspace, declared: int, live: int | None) -> int:
    """A limit that we did not write is a person's. If it is lower, it is the ceiling until the declared one changes."""
    ceiling: int = workspace.recall("ceiling")
    if declared != workspace.recall("limit") or live is None:
        ceiling = declared
    elif live not in (written := workspace.recall("written")):
        # Raising a limit that capacity holds down is no wish for a lower ceiling.
        ceiling = live if live < written[-1] else min(max(live, ceiling), declared)
    limit: int = min(ceiling, workspace.recall("capacity") or ceiling)
    # Until Prefect has answered, either value may be the one that it holds.
    workspace.remember(limit=declared, ceiling=ceiling, written=[limit] if limit == live else [live, limit])
    return limit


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
