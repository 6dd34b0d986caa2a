"""What an account still holds of a trial, as AWS tells it and not as Terraform's state does."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jmespath
from boto3 import Session
from botocore.exceptions import BotoCoreError, ClientError


@dataclass(frozen=True)
class Leftover:
    kind: str
    id: str
    why: str | None = None
    """Why `destroy` leaves it. None if it should not have."""


@dataclass(frozen=True)
class _Listing:
    kind: str
    service: Any
    operation: str
    items: str
    """A JMESPath query for a list of each item's id, followed by whatever else may hold the trial's name."""
    why: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)


_LISTINGS = (
    # Subnets, route tables, security groups and endpoints cannot outlive their VPC.
    _Listing("VPC", "ec2", "describe_vpcs", "Vpcs[].[VpcId, Tags]"),
    _Listing("NAT gateway", "ec2", "describe_nat_gateways", "NatGateways[?State != 'deleted'].[NatGatewayId, Tags]"),
    _Listing("Elastic IP", "ec2", "describe_addresses", "Addresses[].[AllocationId, Tags]"),
    _Listing("ECS cluster", "ecs", "list_clusters", "clusterArns[].[@]"),
    _Listing("Task definition", "ecs", "list_task_definitions", "taskDefinitionArns[].[@]", "It costs nothing."),
    _Listing(
        "ECR repository",
        "ecr",
        "describe_repositories",
        "repositories[?ends_with(repositoryName, '/flows')].[repositoryName]",
    ),
    _Listing(
        "Cached repository",
        "ecr",
        "describe_repositories",
        "repositories[?!ends_with(repositoryName, '/flows')].[repositoryName]",
        "ECR made it, and charges a few cents a month until you delete it.",
    ),
    _Listing("Cache rule", "ecr", "describe_pull_through_cache_rules", "pullThroughCacheRules[].[ecrRepositoryPrefix]"),
    _Listing(
        "Creation template", "ecr", "describe_repository_creation_templates", "repositoryCreationTemplates[].[prefix]"
    ),
    _Listing("Host group", "autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups[].[AutoScalingGroupName]"),
    _Listing("Launch template", "ec2", "describe_launch_templates", "LaunchTemplates[].[LaunchTemplateName]"),
    _Listing("Load balancer", "elbv2", "describe_load_balancers", "LoadBalancers[].[LoadBalancerName]"),
    _Listing("Database", "rds", "describe_db_instances", "DBInstances[].[DBInstanceIdentifier]"),
    _Listing(
        "Snapshot",
        "rds",
        "describe_db_snapshots",
        "DBSnapshots[].[DBSnapshotIdentifier]",
        "RDS charges for its storage until you delete it, or its retained backup.",
    ),
    _Listing("Valkey", "elasticache", "describe_replication_groups", "ReplicationGroups[].[ReplicationGroupId]"),
    _Listing("Function", "lambda", "list_functions", "Functions[].[FunctionName]"),
    _Listing("Layer", "lambda", "list_layers", "Layers[].[LayerName]"),
    _Listing("Table", "dynamodb", "list_tables", "TableNames[].[@]"),
    _Listing("Queue", "sqs", "list_queues", "QueueUrls[].[@]"),
    _Listing("Topic", "sns", "list_topics", "Topics[].[TopicArn]"),
    _Listing("Event rule", "events", "list_rules", "Rules[].[Name]"),
    _Listing("Alarm", "cloudwatch", "describe_alarms", "MetricAlarms[].[AlarmName]"),
    _Listing("Dashboard", "cloudwatch", "list_dashboards", "DashboardEntries[].[DashboardName]"),
    _Listing(
        "Log group",
        "logs",
        "describe_log_groups",
        "logGroups[?!contains(logGroupName, '/containerinsights/')].[logGroupName]",
    ),
    _Listing(
        "Container Insights log group",
        "logs",
        "describe_log_groups",
        "logGroups[?contains(logGroupName, '/containerinsights/')].[logGroupName]",
        "Late metrics made it again. You can delete it.",
    ),
    _Listing("Logs resource policy", "logs", "describe_resource_policies", "resourcePolicies[].[policyName]"),
    _Listing("Role", "iam", "list_roles", "Roles[].[RoleName]"),
    _Listing("Secret", "secretsmanager", "list_secrets", "SecretList[?!DeletedDate].[Name]"),
    _Listing(
        "Deleted secret",
        "secretsmanager",
        "list_secrets",
        "SecretList[?DeletedDate].[Name]",
        "It can be restored for 7 days, at no cost.",
        {"IncludePlannedDeletion": True},
    ),
)


def leftovers(aws: Session, name: str, key_ids: Iterable[str]) -> Iterator[Leftover]:
    """A key has no name, so the caller must know the keys."""
    for listing in _LISTINGS:
        try:
            found = [item for item in _items(aws, listing) if name in json.dumps(item)]
        except (BotoCoreError, ClientError) as error:
            yield Leftover(listing.kind, f"could not be listed: {error}")
        else:
            yield from (Leftover(listing.kind, item[0], listing.why) for item in found)
    for id in key_ids:
        try:
            state = aws.client("kms").describe_key(KeyId=id)["KeyMetadata"]["KeyState"]
        except (BotoCoreError, ClientError) as error:
            yield Leftover("KMS key", f"{id} could not be read: {error}")
        else:
            yield Leftover(
                "KMS key", id, "AWS deletes it in 30 days, at no cost." if state == "PendingDeletion" else None
            )


def _items(aws: Session, listing: _Listing) -> list[list[Any]]:
    client = aws.client(listing.service)
    pages = (
        client.get_paginator(listing.operation).paginate(**listing.arguments)
        if client.can_paginate(listing.operation)
        else [getattr(client, listing.operation)(**listing.arguments)]
    )
    return [item for page in pages for item in jmespath.search(listing.items, page) or []]
