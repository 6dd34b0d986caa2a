"""Makes a pool's limit follow its capacity."""

from collections.abc import Iterable, Mapping, Sequence

from cdktf_prefect_ecs.controller import outage, pools
from cdktf_prefect_ecs.controller.hosts import limit_of_hosts, read_hosts, replace_unfit_hosts
from cdktf_prefect_ecs.controller.watched_pool import WatchedPool
from cdktf_prefect_ecs.controller.workspace import Workspace


def follow(
    pool: WatchedPool,
    workspace: Workspace,
    *,
    shares: Iterable[int],
    free_addresses: Mapping[str, int],
    failures: Sequence[outage.StartFailure],
) -> None:
    bounds = [pool.desired.limit, *shares]
    if probing := outage.follow(pool, workspace, failures):
        bounds.append(probing)
    group = pool.watch.hosts
    hosts = read_hosts(pool, group) if group else []
    if group:
        bounds.append(limit_of_hosts(pool, group, hosts))
    # Fargate picks a subnet without regard to its free addresses. A task on EC2 must stay in its host's.
    roomy = [id for id in pool.watch.subnet_ids if not group and free_addresses.get(id, 0) >= pool.desired.limit]
    avoided = sorted(set(pool.watch.subnet_ids) - set(roomy)) if roomy else []
    pools.set_capacity(workspace, pool.desired, max(1, min(bounds)), avoided_subnets=avoided)
    if group and group.is_ours:
        replace_unfit_hosts(pool, workspace, hosts, pool.stopped_tasks)
