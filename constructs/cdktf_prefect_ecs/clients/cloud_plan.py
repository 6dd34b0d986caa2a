"""Whether a Prefect Cloud plan has room for an installation's pools and automations."""

from collections.abc import Collection, Iterator

import httpx
from prefect.client.orchestration import SyncPrefectClient

from cdktf_prefect_ecs.clients.automations import every_automation
from cdktf_prefect_ecs.clients.paging import every
from cdktf_prefect_ecs.contract.cloud import cloud_account_url
from cdktf_prefect_ecs.contract.requests import WorkspaceCheck

FIX = "Delete some in Prefect, declare fewer, or move to a larger plan."
_MANAGED = "prefect:managed"


def shortfalls(client: SyncPrefectClient, wanted: WorkspaceCheck, *, leaving: Collection[str] = ()) -> Iterator[str]:
    """A sentence for each cap that would be passed. `leaving` names the automations that the same deploy deletes."""
    if (account_url := cloud_account_url(str(client.api_url))) is None:
        return
    try:
        caps = client.request("GET", account_url).json()  # type: ignore[arg-type]
    except httpx.HTTPStatusError as error:
        # A key may be for its workspace alone.
        if error.response.status_code in (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND):
            return
        raise
    pools = list(every(client.read_work_pools))
    new_pools = len(set(wanted.pools) - {pool.name for pool in pools})
    automations = [each["name"] for each in every_automation(client) if each["name"] not in leaving]
    for cap, what, present, new in (
        ("work_pool_limit", "work pools", len(pools), new_pools),
        ("non_mex_work_pool_limit", "hybrid or push work pools", sum(p.type != _MANAGED for p in pools), new_pools),
        ("automations_limit", "automations", len(automations), len(set(wanted.automations) - set(automations))),
    ):
        if new and caps.get(cap) is not None and present + new > caps[cap]:
            yield (
                f"The Prefect Cloud plan allows a workspace {caps[cap]} {what}. It has {present}, and {wanted.name} "
                f"would add {new}."
            )
