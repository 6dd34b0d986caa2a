"""Keeps a global or tag concurrency limit as declared. These have no description, so only the table marks them."""

from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate, GlobalConcurrencyLimitUpdate
from prefect.client.schemas.responses import GlobalConcurrencyLimitResponse
from prefect.exceptions import ObjectNotFound

from cdktf_prefect_ecs.controller.connection import every
from cdktf_prefect_ecs.controller.ownership import limit_to_apply, name_taken
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.spec.requests import DesiredLimit


def apply(workspace: Workspace, desired: DesiredLimit) -> str:
    live = _read(workspace, desired.name)
    if live is None:
        # If the reply is lost, this is how the next call knows that the limit is ours.
        workspace.remember(creating=True)
        id = workspace.client.create_global_concurrency_limit(
            GlobalConcurrencyLimitCreate(
                name=desired.name, limit=desired.limit, slot_decay_per_second=desired.slot_decay_per_second
            )
        )
        outcome = "created"
    else:
        if not (desired.adopt or _is_ours(workspace, live)):
            raise name_taken("concurrency limit", desired.name)
        id, outcome = live.id, "unchanged"
        limit = limit_to_apply(declared=desired.limit, last_declared=workspace.recall("limit"), live=live.limit)
        if (live.limit, live.slot_decay_per_second) != (limit, desired.slot_decay_per_second):
            update = GlobalConcurrencyLimitUpdate(limit=limit, slot_decay_per_second=desired.slot_decay_per_second)
            workspace.client.update_global_concurrency_limit(desired.name, update)
            outcome = "updated"
    workspace.remember(id=str(id), limit=desired.limit, creating=False)
    return outcome


def remove(workspace: Workspace, desired: DesiredLimit) -> str:
    live = _read(workspace, desired.name)
    if live is None or not _is_ours(workspace, live):
        return "already gone"
    limits_in_use = (deployment.global_concurrency_limit for deployment in every(workspace.client.read_deployments))
    if desired.adopt or any(limit and limit.id == live.id for limit in limits_in_use):
        return "kept"
    workspace.client.delete_global_concurrency_limit_by_name(desired.name)
    return "deleted"


def _is_ours(workspace: Workspace, live: GlobalConcurrencyLimitResponse) -> bool:
    return bool(workspace.recall("id") == str(live.id) or workspace.recall("creating"))


def _read(workspace: Workspace, name: str) -> GlobalConcurrencyLimitResponse | None:
    try:
        return workspace.client.read_global_concurrency_limit_by_name(name)
    except ObjectNotFound:
        return None
