"""The SNS topics that alarms go to."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

from constructs import Construct

from cdktf_prefect_ecs.arguments import checked
from cdktf_prefect_ecs.aws.key import Key
from cdktf_prefect_ecs.aws.policy import statement
from cdktf_prefect_ecs.spec.alerts import Alerts
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource


@checked
class Topics(Component):
    """The two SNS topics that alarms go to.

    Args:
        name: What the topics' names start with.
        alerts: The subscribers, and any topics of your own.
    """

    urgent_arn: str
    """The topic for alarms that need a person now."""
    notice_arn: str
    """The topic for all other alarms."""
    made: dict[str, Resource]
    """The topics that it made, under `urgent` and `notices`."""

    def __init__(self, scope: Construct, id: str, *, name: str, alerts: Alerts = Alerts()) -> None:
        super().__init__(scope, id)
        self._name, self._alerts = name, alerts
        self.made = {}
        self.urgent_arn = self._topic("urgent", alerts.urgent_topic_arn, alerts.urgent_emails)
        self.notice_arn = self._topic("notices", alerts.notice_topic_arn, alerts.notice_emails)

    def _receivers(self, *, urgent: bool) -> set[str]:
        alerts = self._alerts
        own = alerts.urgent_topic_arn if urgent else alerts.notice_topic_arn
        return {*(alerts.urgent_emails if urgent else alerts.notice_emails), *filter(None, [own])}

    def _arn(self, *, urgent: bool) -> str:
        return self.urgent_arn if urgent else self.notice_arn

    @cached_property
    def key(self) -> Key:
        """The KMS key of the topics that it made. `key.arn` is its ARN."""
        # CloudWatch cannot publish to a topic under the aws/sns key.
        actions = ["kms:Decrypt", "kms:GenerateDataKey*"]
        alarms = statement(actions, ["*"], principal={"Service": "cloudwatch.amazonaws.com"})
        return Key(self, "key", f"Alarms of {self._name}", alarms)

    def _topic(self, id: str, arn: str | None, emails: Sequence[str]) -> str:
        if arn is None:
            # A topic's default policy admits this account's alarms.
            self.made[id] = Resource(
                self, id, "aws_sns_topic", {"name": f"{self._name}-{id}", "kms_master_key_id": self.key.arn}
            )
            arn = self.made[id]["arn"]
        for email in emails:
            arguments = {"topic_arn": arn, "protocol": "email", "endpoint": email}
            Resource(
                self, f"{id}-{hashlib.sha256(email.encode()).hexdigest()[:8]}", "aws_sns_topic_subscription", arguments
            )
        return arn
