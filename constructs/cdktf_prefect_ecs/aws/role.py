"""IAM roles whose grants also open the way to the service."""

from collections.abc import Sequence
from typing import Any, Protocol

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.policy import Condition, policy_document, statement
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.spec.names import shorten
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource

ECS_TASKS = "ecs-tasks.amazonaws.com"
# IAM allows 64 characters, and the region takes the rest.
_MAX_NAME = 48


class RouteProvider(Protocol):
    def route_to(self, actions: Sequence[str]) -> None: ...


class Role(Component):
    """A role that starts with no permissions.

    Given the `network` that its user runs in, each grant also creates the VPC endpoints that it needs.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        name: str,
        service: str,
        network: RouteProvider | None = None,
        source_arn: str | None = None,
    ) -> None:
        super().__init__(scope, id)
        self._network = network
        self._claim(name)
        self._statements: list[dict[str, Any]] = []
        account = Account.of(self)
        if service == ECS_TASKS and source_arn is None:
            # ECS does not accept a cluster's ARN here.
            source_arn = account.arn("ecs", "*")
        own_account_only: Condition = {
            "StringEquals": {"aws:SourceAccount": account.id},
            "ArnLike": {"aws:SourceArn": source_arn},
        }
        trust = statement(
            ["sts:AssumeRole"], None, principal={"Service": service}, condition=own_account_only if source_arn else None
        )
        self.resource = Resource(
            self,
            "role",
            "aws_iam_role",
            # Role names are global, and a stable one can be named in other accounts' policies.
            {"name": f"{shorten(name, _MAX_NAME)}-{account.region}", "assume_role_policy": policy_document(trust)},
        )
        self.arn = self.resource["arn"]

    def allow(
        self,
        actions: Sequence[str],
        resources: Sequence[str],
        *,
        condition: Condition | None = None,
        called_directly: bool = True,
    ) -> None:
        """Grant actions. Set `called_directly=False` when AWS makes the call, so that it needs no endpoint."""
        for label, values in (("actions", actions), ("resources", resources)):
            if isinstance(values, str) or not values:
                raise ConfigurationError(f"Role.allow got {label}={values!r}. Pass a list that is not empty.")
        if self._network and called_directly:
            self._network.route_to(actions)
        if not self._statements:
            arguments = {"name": "grants", "role": self.resource["name"], "policy": self._document}
            Resource(self, "policy", "aws_iam_role_policy", arguments)
        grant = statement(actions, resources, condition=condition)
        if grant not in self._statements:
            self._statements.append(grant)

    def _claim(self, name: str) -> None:
        taken: set[str] = self.once_per_stack("role-names", lambda *_: set())
        # IAM ignores case.
        if name.lower() in taken:
            raise ConfigurationError(
                f"Two roles of this stack would be named {name!r}. Rename the pool or deployment that it comes from."
            )
        taken.add(name.lower())

    def _document(self) -> str:
        return policy_document(*self._statements)
