"""Which VPC endpoints an IAM action needs."""

from fnmatch import fnmatchcase

GATEWAY_SERVICES = frozenset({"s3", "dynamodb"})

_SAME_NAME = (
    "athena autoscaling dynamodb ec2 ecs events glue kms lambda logs s3 secretsmanager servicequotas sns sqs ssm "
    "ssmmessages states sts"
)

# The first match wins.
_ENDPOINTS: tuple[tuple[str, tuple[str, ...]], ...] = (
    # ECS checks this during RunTask; the caller never talks to IAM.
    ("iam:passrole", ()),
    ("ecs:poll", ("ecs-agent",)),
    ("ecs:starttelemetrysession", ("ecs-telemetry",)),
    # A pull talks to the registry, then fetches layers from S3.
    ("ecr:getdownloadurlforlayer", ("ecr.api", "ecr.dkr", "s3")),
    ("ecr:*", ("ecr.api",)),
    ("cloudwatch:*", ("monitoring",)),
    *((f"{service}:*", (service,)) for service in _SAME_NAME.split()),
)


def endpoints_for(action: str) -> tuple[str, ...] | None:
    """The endpoint services behind an action, or None for a service that is not listed here."""
    return next((services for pattern, services in _ENDPOINTS if fnmatchcase(action.lower(), pattern)), None)
