"""A queue of a cluster's task events."""

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.cluster import Cluster
from cdktf_prefect_ecs.aws.policy import policy_document, statement
from cdktf_prefect_ecs.aws.role import Role
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Resource
from cdktf_prefect_ecs.terraform.values import json_document

_DAY = 86_400


class TaskEvents(Component):
    """The rule, queue and dead-letter queue from which the workers' observer learns that a task stopped."""

    def __init__(self, scope: Construct, id: str, *, cluster: Cluster) -> None:
        super().__init__(scope, id)
        name = f"{cluster.name}-task-events"
        pattern = {
            "source": ["aws.ecs"],
            "detail-type": ["ECS Task State Change"],
            "detail": {"clusterArn": [cluster.arn]},
        }
        self.rule = Resource(
            self, "rule", "aws_cloudwatch_event_rule", {"name": name, "event_pattern": json_document(pattern)}
        )
        self.dead_letters = self._queue("dead-letters", name=f"{name}-dead", message_retention_seconds=14 * _DAY)
        self.queue = self._queue(
            "queue",
            name=name,
            message_retention_seconds=4 * _DAY,
            # What the observer asks for when it receives.
            visibility_timeout_seconds=300,
        )
        # On its own, so that Terraform deletes the two queues at once: it waits two minutes for each.
        redrive = json_document({"deadLetterTargetArn": self.dead_letters["arn"], "maxReceiveCount": 3})
        Resource(
            self, "redrive", "aws_sqs_queue_redrive_policy", {"queue_url": self.queue["url"], "redrive_policy": redrive}
        )
        # The observer reads the raw event, so there is no input transformer.
        Resource(
            self,
            "target",
            "aws_cloudwatch_event_target",
            {
                "rule": self.rule["name"],
                "target_id": "observer",
                "arn": self.queue["arn"],
                "dead_letter_config": {"arn": self.dead_letters["arn"]},
            },
        )
        self.queue_name = self.queue["name"]

    def grant_consume(self, role: Role) -> None:
        actions = ["sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"]
        role.allow(actions, [self.queue["arn"]])

    def _queue(self, id: str, *, name: str, **arguments: object) -> Resource:
        from_rule = statement(
            ["sqs:SendMessage"],
            [Account.of(self).arn("sqs", name)],
            principal={"Service": "events.amazonaws.com"},
            condition={"ArnEquals": {"aws:SourceArn": self.rule["arn"]}},
        )
        # EventBridge cannot write to a queue under the aws/sqs key.
        secured = {"sqs_managed_sse_enabled": True, "policy": policy_document(from_rule)}
        return Resource(self, id, "aws_sqs_queue", {"name": name, **secured, **arguments})
