"""What the team loses with a resource of each type."""

from cdktf_prefect_ecs.review.findings import Sentence
from cdktf_prefect_ecs.review.pools import request_in
from cdktf_prefect_ecs.review.resource import Resource
from cdktf_prefect_ecs.review.values import dig

NETWORK_TYPES = frozenset(
    f"aws_{name}"
    for name in (
        *("vpc", "subnet", "internet_gateway", "nat_gateway", "vpc_endpoint"),
        *("route", "route_table", "route_table_association"),
    )
)
_DATA_TYPES = frozenset(
    f"aws_{name}"
    for name in (
        *("db_instance", "docdb_cluster", "rds_cluster", "redshift_cluster", "dynamodb_table", "opensearch_domain"),
        *("ebs_volume", "efs_file_system", "elasticache_cluster", "elasticache_replication_group", "kinesis_stream"),
    )
)
# AWS cannot edit these, so a replacement is how they are updated.
_VERSIONED = frozenset(
    {
        *("aws_ecs_task_definition", "aws_lambda_layer_version", "aws_secretsmanager_secret_version"),
        *("aws_lambda_permission", "terraform_data", "null_resource"),
    }
)


def is_routine(resource: Resource) -> bool:
    """Whether Terraform's delete loses nothing."""
    if resource.before.get("skip_destroy") is True:
        return True
    if resource.type == "aws_lambda_invocation":
        # Only a CRUD invocation calls its function on delete. The retry ladder's rungs follow the pools' figures.
        name = str(dig(request_in(resource.before), "subject", "name"))
        is_rung = ": hold failed submission " in name or name.endswith(": release held runs")
        return resource.before.get("lifecycle_scope") != "CRUD" or is_rung
    return resource.type in _VERSIONED and (resource.action == "replace" or resource.is_deposed)


def lasting_cost(resource: Resource) -> Sentence | None:
    """The cost that does not depend on whether flows are running."""
    before = resource.before
    match resource.type:
        case "aws_cloudwatch_log_group":
            return Sentence("**Logs are lost:** all that {} holds.", before.get("name"))
        case "aws_ecr_repository" if before.get("force_delete"):
            return Sentence(
                "**Images are lost:** all in {}. Deployments that name one cannot start.", before.get("name")
            )
        case "aws_ecr_repository":
            return Sentence("The deploy fails if {} has images. Emptying it loses them.", before.get("name"))
        case "aws_eip":
            return Sentence(
                "**The address {} is released for good.** Whoever has allow-listed it must change their list.",
                before.get("public_ip"),
            )
        case "aws_kms_key":
            return Sentence("**What the key encrypted becomes unreadable,** logs included, unless it is restored.")
        case "aws_s3_bucket" if before.get("force_destroy"):
            return Sentence("**Objects are lost:** all in {}.", before.get("bucket"))
        case "aws_s3_bucket":
            return Sentence("The deploy fails if {} has objects. Emptying it loses them.", before.get("bucket"))
        case "aws_sqs_queue":
            return Sentence("Messages that still wait in a queue are lost.")
        case "aws_sns_topic" | "aws_sns_topic_subscription":
            return Sentence("Subscribers hear nothing until they subscribe, or confirm, again.")
        case "aws_secretsmanager_secret" | "aws_secretsmanager_secret_version":
            return Sentence("Whatever still names the old secret can no longer read it.")
        case "aws_ecr_pull_through_cache_rule":
            prefix = before.get("ecr_repository_prefix")
            return Sentence("Without the rule for {}, only images that are cached already can be pulled.", prefix)
        case "aws_lambda_invocation":
            return _prefect_cost(resource)
        case type if type in _DATA_TYPES:
            return Sentence("**Data is lost,** unless there is a backup or a final snapshot.")
    return None


def _prefect_cost(invocation: Resource) -> Sentence | None:
    subject = request_in(invocation.before).get("subject")
    name, kind = dig(subject, "name"), dig(subject, "kind")
    if kind not in ("limit", "automation"):
        return None
    if invocation.action == "replace":
        return Sentence(f"The Prefect {kind} {{}} is removed and created again.", name)
    if dig(subject, "adopt") or dig(subject, "automation", "adopt"):
        return Sentence(f"The adopted Prefect {kind} {{}} stays, but nothing repairs it any more.", name)
    if kind == "limit":
        return Sentence("The Prefect limit {} goes, unless a deployment uses it. What it capped is uncapped.", name)
    return Sentence("The Prefect automation {} is deleted.", name)
