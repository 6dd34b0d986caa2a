"""The CloudWatch metrics that the controller reports, and that alarms and the dashboard read."""

from enum import StrEnum

NAMESPACE = "PrefectEcs"


class Metric(StrEnum):
    ACTIVE_RUNS = "ActiveRuns"
    AT_MAXIMUM = "AtMaximum"
    DEADLOCKED = "Deadlocked"
    FAILURES = "Failures"
    LIMIT = "Limit"
    OLDEST_DUE_SECONDS = "OldestDueSeconds"
    OUTAGE_SECONDS = "OutageSeconds"
    RETRIES_EXHAUSTED = "RetriesExhausted"
    RUNS_LOST = "RunsLost"
    SERVICE_FAILURES = "ServiceFailures"
    SILENT_RUNS = "SilentRuns"
    START_FAILURES = "StartFailures"
    SUSPENDED = "Suspended"
    SWEEPS = "Sweeps"
    UNKNOWN_CRASHES = "UnknownCrashes"
    WAITING_RUNS = "WaitingRuns"
    WORKER_DOWN = "WorkerDown"
