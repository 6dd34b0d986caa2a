"""What a plan destroys or replaces, gathered by what it costs."""

from collections import defaultdict
from collections.abc import Iterator

from cdktf_prefect_ecs.review.costs import NETWORK_TYPES, is_routine, lasting_cost
from cdktf_prefect_ecs.review.findings import Finding, Level, Sentence, Topic
from cdktf_prefect_ecs.review.plan import Plan
from cdktf_prefect_ecs.review.pools import Pool, Pools
from cdktf_prefect_ecs.review.resource import Resource

# What becomes of the running flows of the pools that are named.
_HARMS = {
    "network": "**Running flows of {} can be killed:** they lose the network that they run in, or its way out. "
    "AWS refuses to delete a subnet that still has tasks, so the deploy can also stop half done.",
    "hosts": "**Running flows of {} can be killed:** their hosts are terminated. ECS refuses to detach capacity that "
    "has tasks, so the deploy may fail first.",
    "cluster": "**Running flows of {} can be killed:** their cluster goes. ECS refuses while it has tasks, so the "
    "deploy may fail first.",
    "role": "**Running flows of {} can fail:** they lose AWS permissions.",
    "firewall": "**Running flows of {} can fail:** they lose a way out of their security group.",
}
_HARM_OF_TYPE = {
    "aws_autoscaling_group": "hosts",
    "aws_ecs_capacity_provider": "hosts",
    "aws_ecs_cluster": "cluster",
    **dict.fromkeys(("aws_iam_role", "aws_iam_role_policy", "aws_iam_role_policy_attachment"), "role"),
    **dict.fromkeys(("aws_vpc_security_group_egress_rule", "aws_security_group_rule"), "firewall"),
    "aws_security_group": "network",
}


def destruction(plan: Plan, pools: Pools) -> Iterator[Finding]:
    """Each resource that is really destroyed is in exactly one finding."""
    harmful: dict[str, list[Resource]] = defaultdict(list)
    harmed: dict[str, dict[int, Pool]] = defaultdict(dict)
    of_pool: dict[int, list[Resource]] = defaultdict(list)
    costly: dict[tuple[str, str], tuple[Sentence, list[Resource]]] = {}
    for resource in plan.resources:
        if not resource.is_destroyed or is_routine(resource):
            continue
        owner = pools.owner_of(resource)
        harm, victims = _harm(resource, pools)
        if owner and owner.is_drained:
            of_pool[id(owner)].append(resource)
        elif victims:
            harmful[harm].append(resource)
            harmed[harm] |= {id(pool): pool for pool in victims}
        else:
            cost = lasting_cost(resource) or _plain_cost(resource, owner)
            costly.setdefault((cost.template, repr(cost.values)), (cost, []))[1].append(resource)

    for harm, resources in harmful.items():
        names = [pool.name for pool in harmed[harm].values()]
        text = Sentence(_HARMS[harm], names) + Sentence("Pause those pools and let them empty before you deploy.")
        yield Finding(Topic.DESTROYED, Level.DESTROY, text, resources, breaks_flows=True)
    for pool in pools.existing:
        if pool.is_drained:
            yield Finding(Topic.DESTROYED, Level.DESTROY, _removal(pool), of_pool[id(pool)])
    # Bold marks what cannot be undone, and that comes first.
    for cost, resources in sorted(costly.values(), key=lambda each: not each[0].template.startswith("**")):
        yield Finding(Topic.DESTROYED, Level.DESTROY, cost, resources)


def _harm(resource: Resource, pools: Pools) -> tuple[str, list[Pool]]:
    if resource.type in NETWORK_TYPES:
        if resource.type == "aws_vpc_endpoint" and pools.is_needless(resource):
            return "", []
        return "network", [pool for pool in pools.sharing_vpc_with(resource) if not pool.is_drained]
    harm = _HARM_OF_TYPE.get(resource.type, "")
    return harm, pools.standing_on(resource) if harm else []


def _plain_cost(resource: Resource, owner: Pool | None) -> Sentence:
    if owner and resource.type == "aws_ecs_service":
        return Sentence("Pool {} has no worker for a while. Running flows go on, and new runs wait.", owner.name)
    if resource.type == "aws_vpc_endpoint":
        return Sentence("Endpoints that no running flow of this stack needs.")
    return Sentence("No cost to flows is known for these. Check what else uses them.")


def _removal(pool: Pool) -> Sentence:
    what = "is removed and created again" if pool.after else "is removed"
    drain = (
        "The deploy pauses it and waits for its running flows. If they outlast the wait, the deploy fails and "
        "kills none."
    )
    deployments = (
        "If it has deployments, which a plan cannot tell, it stays in Prefect, paused, and their runs wait until "
        "you move them to another pool."
    )
    return Sentence(f"**Pool {{}} {what}.** {drain}" + ("" if pool.after else f" {deployments}"), pool.name)
