"""KMS keys."""

from collections.abc import Mapping
from typing import Any

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.policy import policy_document, statement
from cdktf_prefect_ecs.aws.role import Role
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


def create_key(scope: Component, description: str, *statements: Mapping[str, Any]) -> Resource:
    account = Account.of(scope)
    # This hands control to IAM; a key without it can become unmanageable.
    by_iam = statement(["kms:*"], ["*"], principal={"AWS": f"arn:{account.partition}:iam::{account.id}:root"})
    arguments = {
        "description": description,
        "enable_key_rotation": True,
        "policy": policy_document(by_iam, *statements),
    }
    return Resource(scope, "key", "aws_kms_key", arguments)


def grant_key_use(role: Role, key_arn: str, actions: list[str], *, through: str) -> None:
    """Whoever uses encrypted data needs its key too, but only through the service that holds the data."""
    condition = {"StringEquals": {"kms:ViaService": f"{through}.{Account.of(role).region}.amazonaws.com"}}
    role.allow(actions, [key_arn], condition=condition, called_directly=False)
