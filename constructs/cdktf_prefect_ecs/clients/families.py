"""The flow runs that a flow has started, directly or through others."""

from collections.abc import Collection
from functools import partial
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from cdktf_prefect_ecs.clients.paging import every


def with_running_descendants(client: SyncPrefectClient, parents: Collection[UUID]) -> list[UUID]:
    """These runs, and the subflows and children through which they may be waiting for another."""
    family, generation = set(parents), set(parents)
    while generation:
        criteria = {"parent_flow_run_id": {"any_": sorted(generation)}, "state": {"type": {"any_": ["RUNNING"]}}}
        read = partial(client.read_flow_runs, flow_run_filter=FlowRunFilter.model_validate(criteria))
        generation = {run.id for run in every(partial(read, sort=FlowRunSort.ID_DESC))} - family
        family |= generation
    return sorted(family)
