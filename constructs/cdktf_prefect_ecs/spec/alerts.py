"""Who is told, and the metrics that the controller reports for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.spec.names import require_unique
from cdktf_prefect_ecs.spec.secret import Secret, require_secret

NAMESPACE = "PrefectEcs"


class Metric(StrEnum):
    ACTIVE_RUNS = "ActiveRuns"
    AT_MAXIMUM = "AtMaximum"
    DEADLOCKED = "Deadlocked"
    FAILURES = "Failures"
    LIMIT = "Limit"
    OLDEST_DUE_SECONDS = "OldestDueSeconds"
    RETRIES_EXHAUSTED = "RetriesExhausted"
    SERVICE_FAILURES = "ServiceFailures"
    SILENT_RUNS = "SilentRuns"
    START_FAILURES = "StartFailures"
    SUSPENDED = "Suspended"
    SWEEPS = "Sweeps"
    WAITING_RUNS = "WaitingRuns"
    WORKER_DOWN = "WorkerDown"


@dataclass(frozen=True, kw_only=True)
class Alerts:
    """Subscribers. The two SNS topics exist without any, for subscriptions of your own."""

    urgent_emails: Sequence[str] = ()
    """Get the alarms that need a person now. AWS asks each address to confirm."""
    notice_emails: Sequence[str] = ()
    """Get the rest."""
    slack_webhook: Secret | None = None
    """An incoming webhook's URL. It gets one message for each run that infrastructure has ended, with the cause."""

    def __post_init__(self) -> None:
        for label in ("urgent_emails", "notice_emails"):
            addresses = getattr(self, label)
            if isinstance(addresses, str) or not all(
                re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+", str(address)) for address in addresses
            ):
                raise ConfigurationError(f"Alerts {label} is {addresses!r}. Pass a list like ['data@example.com'].")
            require_unique(f"Alerts {label}: address", addresses)
        if self.slack_webhook is not None:
            require_secret("Alerts slack_webhook", self.slack_webhook)
