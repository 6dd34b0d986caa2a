"""Makes a pool's limit follow its capacity."""

import time
from collections.abc import Iterable, Mapping

from cdktf_prefect_ecs.controller import pools
from cdktf_prefect_ecs.controller.hosts import limit_of_hosts, read_hosts, replace_lost_hosts
from cdktf_prefect_ecs.controller.watched_pool import WatchedPool
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.failures.classify import Finding
from cdktf_prefect_ecs.sizing.limits import probing_limit

# Causes that say the whole pool is short of room. One deployment's bad image must not slow the others.
_SHORTAGES = ("capacity.", "quota.vcpu", "quota.tasks", "network.no-ips")


def is_shortage(finding: Finding) -> bool:
    return finding.cause.retry and finding.cause.id.startswith(_SHORTAGES) and finding.cause.id != "capacity.agent"


def follow(
    pool: WatchedPool,
    workspace: Workspace,
    *,
    shares: Iterable[int],
    free_addresses: Mapping[str, int],
    failed_at: float | None,
) -> None:
    bounds = [pool.desired.limit, *shares, *_while_starts_fail(pool, workspace, failed_at)]
    group = pool.watch.hosts
    hosts = read_hosts(pool, group) if group else []
    if group:
        bounds.append(limit_of_hosts(pool, group, hosts))
    # Fargate picks a subnet without regard to its free addresses. A task on EC2 must stay in its host's.
    roomy = [id for id in pool.watch.subnet_ids if not group and free_addresses.get(id, 0) >= pool.desired.limit]
    avoided = sorted(set(pool.watch.subnet_ids) - set(roomy)) if roomy else []
    pools.set_capacity(workspace, pool.desired, max(1, min(bounds)), avoided_subnets=avoided)
    if group and group.is_ours:
        workspace.remember(lost_since=replace_lost_hosts(pool, hosts, workspace.recall("lost_since") or {}))


def _while_starts_fail(pool: WatchedPool, workspace: Workspace, failed_at: float | None) -> list[int]:
    # A task that is still provisioning may yet fail for the same cause.
    running = [task for task in pool.tasks if task.progress]
    failure = workspace.recall("failure")
    if failed_at and (failure is None or failed_at > failure["at"]):
        failure = {"at": failed_at, "running": len(running)}
    if failure:
        probe_succeeded = len(running) > failure["running"] and any(
            task.time("createdAt").timestamp() > failure["at"] for task in running
        )
        if probe_succeeded or time.time() - failure["at"] > pool.watch.timings.evidence_seconds:
            failure = None
    workspace.remember(failure=failure)
    return [probing_limit(running=len(running), running_at_failure=failure["running"])] if failure else []
