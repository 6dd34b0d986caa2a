"""The SNS topics that alarms go to."""

import hashlib
from collections.abc import Sequence

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.policy import policy_document, statement
from cdktf_prefect_ecs.spec.alerts import Alerts
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


class Topics(Component):
    """`urgent` is for what needs a person now, and `notices` for the rest."""

    def __init__(self, scope: Construct, id: str, *, name: str, alerts: Alerts = Alerts()) -> None:
        super().__init__(scope, id)
        account = Account.of(self)
        # CloudWatch cannot publish to a topic under the aws/sns key.
        policy = policy_document(
            statement(["kms:*"], ["*"], principal={"AWS": f"arn:{account.partition}:iam::{account.id}:root"}),
            statement(
                ["kms:Decrypt", "kms:GenerateDataKey*"], ["*"], principal={"Service": "cloudwatch.amazonaws.com"}
            ),
        )
        self.key = Resource(
            self,
            "key",
            "aws_kms_key",
            {"description": f"Alarms of {name}", "enable_key_rotation": True, "policy": policy},
        )
        self.urgent = self._topic("urgent", name, alerts.urgent_emails)
        self.notices = self._topic("notices", name, alerts.notice_emails)

    def _topic(self, id: str, name: str, emails: Sequence[str]) -> Resource:
        # A topic's default policy admits this account's alarms.
        topic = Resource(self, id, "aws_sns_topic", {"name": f"{name}-{id}", "kms_master_key_id": self.key["arn"]})
        for email in emails:
            arguments = {"topic_arn": topic["arn"], "protocol": "email", "endpoint": email}
            Resource(
                self, f"{id}-{hashlib.sha256(email.encode()).hexdigest()[:8]}", "aws_sns_topic_subscription", arguments
            )
        return topic
