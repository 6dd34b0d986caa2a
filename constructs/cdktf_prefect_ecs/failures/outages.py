"""The passing causes that can hit a whole pool."""

from cdktf_prefect_ecs.failures.classify import Finding

_SHORTAGES = ("capacity.", "quota.vcpu", "quota.tasks", "network.no-ips")
_SERVICE_FAILURES = ("aws.internal", "image.rate-limit", "network.unreachable", "quota.api-throttle")


def is_shortage(finding: Finding) -> bool:
    """The pool has no room for one more task, whichever run's it is."""
    return finding.cause.retry and finding.cause.id.startswith(_SHORTAGES) and finding.cause.id != "capacity.agent"


def is_service_failure(finding: Finding) -> bool:
    """A service is down. It may be one that all runs need, or one deployment's own registry."""
    return finding.cause.id in _SERVICE_FAILURES
