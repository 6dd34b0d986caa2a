"""The pools in a plan, read from the figures that each declares, and what their flows stand on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cdktf_prefect_ecs.review.figures import FIGURES, Figure
from cdktf_prefect_ecs.review.plan import Plan
from cdktf_prefect_ecs.review.resource import SIDES, Resource
from cdktf_prefect_ecs.review.values import Json, as_dict, decoded, dig, strings_in

_FOR_EC2 = {"ecs-agent": True, "ecs-telemetry": True, "autoscaling": True, "servicequotas": False}
_PARENTS = {"subnet_id": "aws_subnet", "route_table_id": "aws_route_table"}


def request_in(invocation: Json) -> Json:
    """What an invocation asks of the controller. Empty if that is unknown, or if it calls another function."""
    request = as_dict(decoded(invocation.get("input")))
    return request if isinstance(dig(request, "subject", "kind"), str) and "holder" in request else {}


@dataclass
class Pool:
    deployment: Any
    name: Any
    before: Json = field(default_factory=dict)
    after: Json = field(default_factory=dict)
    prefix: str = ""
    """Starts the name of each resource that the pool has now, as cdktf derives names from construct paths."""
    is_drained: bool = False
    """Whether Terraform destroys its gate, which waits for running flows before anything else goes."""
    uses: set[str] = field(default_factory=set)
    """The ids, names and ARNs in its deployed job template."""

    @property
    def status(self) -> str:
        if not (self.before and self.after):
            return "removed" if self.before else "added"
        return "changed" if any(self.changes(figure) for figure in FIGURES) else "unchanged"

    def changes(self, figure: Figure) -> bool:
        # A release that adds a figure has not changed the pool.
        keys = [key for key in figure.keys if (key in self.before and key in self.after) or figure.is_optional]
        return any(self.before.get(key) != self.after.get(key) for key in keys)


class Pools:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        found: dict[tuple[str, str], Pool] = {}
        for resource in plan.of_type("terraform_data"):
            for side in SIDES:
                figures = as_dict(resource.on(side).get("input"))
                if {"deployment", "pool", "concurrency_limit"} <= set(figures):
                    names = figures["deployment"], figures["pool"]
                    key = (str(names[0]), names[1] if isinstance(names[1], str) else resource.address)
                    pool = found.setdefault(key, Pool(*names))
                    setattr(pool, side, figures)
                    if side == "before":
                        pool.prefix = resource.module + resource.name.rpartition("figures")[0]
        self.all = list(found.values())
        self.existing = [pool for pool in self.all if pool.before]
        self.staying = [pool for pool in self.existing if pool.after]
        self._by_prefix = {pool.prefix: pool for pool in self.existing}
        for invocation in plan.of_type("aws_lambda_invocation"):
            subject = as_dict(request_in(invocation.before).get("subject"))
            if owner := self.owner_of(invocation):
                owner.is_drained |= subject.get("kind") == "gate" and invocation.is_destroyed
                if subject.get("kind") == "pool":
                    owner.uses = set(strings_in([subject.get("job_template"), subject.get("watch")]))

    def owner_of(self, resource: Resource) -> Pool | None:
        name = end = resource.module + resource.name
        while end := end.rpartition("_")[0]:
            if pool := self._by_prefix.get(name[: len(end) + 1]):
                return pool
        return None

    def deployment_named_in(self, name: Any) -> bool:
        return isinstance(name, str) and any(name.startswith(f"{pool.deployment}-") for pool in self.staying)

    def standing_on(self, resource: Resource) -> list[Pool]:
        """The pools that may have flows running on this resource, or in its VPC, when it goes."""
        marks = {value for value in map(resource.before.get, ("id", "arn", "name")) if isinstance(value, str)}
        if role := self._plan.target(resource, "before", "role", "aws_iam_role"):
            marks.add(str(role.before.get("arn")))
        if isinstance(group := resource.before.get("security_group_id"), str):
            marks.add(group)
        return [pool for pool in self.existing if not pool.is_drained and not marks.isdisjoint(pool.uses)]

    def is_needless(self, endpoint: Resource) -> bool:
        """Endpoints follow the roles' grants, so some go with the last pool on EC2, or the last on Fargate."""
        service = str((endpoint.before or endpoint.after).get("service_name")).rpartition(".")[2]
        on_ec2 = {"max_instances" in pool.after for pool in self.all if pool.after}
        return service in _FOR_EC2 and _FOR_EC2[service] not in on_ec2

    def sharing_vpc_with(self, resource: Resource) -> list[Pool]:
        return self._by_vpc.get(self.vpc_of(resource), [])

    def vpc_of(self, resource: Resource) -> str | None:
        values = resource.before or resource.after
        if isinstance(vpc := values.get("id" if resource.type == "aws_vpc" else "vpc_id"), str):
            return vpc
        parents = (self._plan.find(type, values.get(attribute)) for attribute, type in _PARENTS.items())
        return next((self.vpc_of(each) for each in parents if each and each.type != resource.type), None)

    @cached_property
    def _by_vpc(self) -> dict[str | None, list[Pool]]:
        by_vpc: dict[str | None, list[Pool]] = {}
        for pool in self.existing:
            groups = (self._plan.find("aws_security_group", identifier) for identifier in pool.uses)
            for vpc in {self.vpc_of(group) for group in groups if group} - {None}:
                by_vpc.setdefault(vpc, []).append(pool)
        return by_vpc
