"""The SNS topics that alarms go to."""

import hashlib
from collections.abc import Sequence

from constructs import Construct

from cdktf_prefect_ecs.aws.key import create_key
from cdktf_prefect_ecs.aws.policy import statement
from cdktf_prefect_ecs.spec.alerts import Alerts
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


class Topics(Component):
    """`urgent` is for what needs a person now, and `notices` for the rest."""

    def __init__(self, scope: Construct, id: str, *, name: str, alerts: Alerts = Alerts()) -> None:
        super().__init__(scope, id)
        # CloudWatch cannot publish to a topic under the aws/sns key.
        alarms = statement(
            ["kms:Decrypt", "kms:GenerateDataKey*"], ["*"], principal={"Service": "cloudwatch.amazonaws.com"}
        )
        self.key = create_key(self, f"Alarms of {name}", alarms)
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
