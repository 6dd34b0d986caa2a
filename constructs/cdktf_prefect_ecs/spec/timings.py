"""Every delay and window."""

from dataclasses import dataclass

from cdktf_prefect_ecs.sizing.numbers import require_whole_number

# Lambda's ceiling is 900 seconds, and the controller needs time around each wait.
_LONGEST_WAIT = 600
_BOUNDS = {
    "worker_poll_seconds": (1, 60),
    "worker_prefetch_seconds": (1, 60),
    "worker_health_interval_seconds": (5, 300),
    "worker_start_seconds": (0, 300),
    "task_stop_seconds": (2, 120),
    "instance_warmup_seconds": (1, 10_000),
    "image_warm_seconds": (1, _LONGEST_WAIT),
    "drain_seconds": (0, _LONGEST_WAIT),
    "iam_propagation_seconds": (0, 120),
    "sweep_minutes": (1, 60),
}


@dataclass(frozen=True, kw_only=True)
class Timings:
    """Delays and windows. The defaults suit real AWS."""

    worker_poll_seconds: int = 10
    """How often a worker asks Prefect for runs."""
    worker_prefetch_seconds: int = 10
    """How long before its scheduled time a worker takes a run."""
    worker_health_interval_seconds: int = 30
    """How often ECS probes a worker."""
    worker_start_seconds: int = 120
    """How long a new worker may fail its probe."""
    task_stop_seconds: int = 120
    """How long a stopping flow task has between SIGTERM and SIGKILL."""
    instance_warmup_seconds: int = 300
    """How long ECS waits after one scale-out step before the next."""
    image_warm_seconds: int = 240
    """How long a deploy waits for ECR to import an image."""
    drain_seconds: int = 300
    """How long removing a pool waits for its running flows before it fails."""
    iam_propagation_seconds: int = 60
    """How long the controller retries a denied AWS call, since a new policy takes a moment to apply."""
    sweep_minutes: int = 1
    """How often the controller repairs drift in the Prefect objects that it owns."""

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _BOUNDS.items():
            require_whole_number(f"Timings {name}", getattr(self, name), minimum=minimum, maximum=maximum)

    @property
    def pause_settle_seconds(self) -> int:
        """How long after a pause a worker may still submit a run that it had already taken."""
        return self.worker_poll_seconds + self.worker_prefetch_seconds
