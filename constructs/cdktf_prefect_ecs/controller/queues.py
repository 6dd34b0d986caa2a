"""Keeps a pool's work queues as declared."""

from collections.abc import Sequence
from functools import partial

from prefect.client.schemas import objects

from cdktf_prefect_ecs.controller.connection import every
from cdktf_prefect_ecs.controller.ownership import Description, limit_to_apply, name_taken
from cdktf_prefect_ecs.controller.usage import is_in_use
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.spec.pool import WorkQueue


def apply_queues(workspace: Workspace, pool: objects.WorkPool, declared: Sequence[WorkQueue]) -> None:
    live = _read_all(workspace, pool)
    names = {queue.name for queue in declared}
    for queue in live.values():
        if queue.name not in names and Description.parse(queue.description).belongs_to(workspace.owner):
            _retire(workspace, pool, queue)
    # Taking a priority pushes later queues down, so settle the first ones first.
    for wanted in sorted(declared, key=lambda queue: (queue.priority is None, queue.priority)):
        if _apply_one(workspace, pool, wanted, live.get(wanted.name)):
            live = _read_all(workspace, pool)


def _apply_one(workspace: Workspace, pool: objects.WorkPool, wanted: WorkQueue, live: objects.WorkQueue | None) -> bool:
    description = str(Description(wanted.description, workspace.owner))
    memory_key = f"queue/{wanted.name}"
    known = workspace.recall(memory_key) or {}
    if live is None:
        live = workspace.client.create_work_queue(
            wanted.name,
            description=description,
            concurrency_limit=wanted.concurrency_limit,
            priority=wanted.priority,
            work_pool_name=pool.name,
        )
        changed = True
    else:
        found = Description.parse(live.description)
        # Prefect makes the default queue together with the pool.
        remembered = live.id == pool.default_queue_id or known.get("id") == str(live.id)
        if not (wanted.adopt or found.belongs_to(workspace.owner, remembered=remembered)):
            raise name_taken(f"work queue of {pool.name!r} named", wanted.name, found.owner)
        values = {
            "description": description,
            "priority": live.priority if wanted.priority is None else wanted.priority,
            "concurrency_limit": limit_to_apply(
                declared=wanted.concurrency_limit, last_declared=known.get("limit"), live=live.concurrency_limit
            ),
        }
        changes = {field: value for field, value in values.items() if getattr(live, field) != value}
        if changed := bool(changes):
            workspace.client.update_work_queue(live.id, **changes)
    workspace.remember(**{memory_key: {"id": str(live.id), "limit": wanted.concurrency_limit, "adopted": wanted.adopt}})
    return changed


def _retire(workspace: Workspace, pool: objects.WorkPool, queue: objects.WorkQueue) -> None:
    memory_key = f"queue/{queue.name}"
    unmarked = Description.parse(queue.description).text
    if (workspace.recall(memory_key) or {}).get("adopted"):
        workspace.client.update_work_queue(queue.id, description=unmarked)
    elif queue.id == pool.default_queue_id:
        workspace.client.update_work_queue(queue.id, description=unmarked, concurrency_limit=None)
    elif is_in_use(workspace.client, pool.name, queue.name):
        # It keeps its mark and its limit, and a later sweep deletes it once nothing uses it.
        return
    else:
        workspace.client.delete_work_queue_by_id(queue.id)
    workspace.remember(**{memory_key: None})


def _read_all(workspace: Workspace, pool: objects.WorkPool) -> dict[str, objects.WorkQueue]:
    return {queue.name: queue for queue in every(partial(workspace.client.read_work_queues, pool.name))}
