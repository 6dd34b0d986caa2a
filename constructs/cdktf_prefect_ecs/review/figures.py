"""A pool's figures, in the units that its users think in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cdktf_prefect_ecs.review.findings import Sentence, counted
from cdktf_prefect_ecs.review.values import Hidden, Json, as_dict, as_list, decoded


@dataclass(frozen=True)
class Figure:
    """One row of a pool's table."""

    label: str
    keys: tuple[str, ...]
    describe: Callable[..., Any]
    is_optional: bool = False
    """Only some kinds of capacity have it."""

    def of(self, figures: Json) -> Any:
        values = [figures.get(key) for key in self.keys]
        if values[0] is None:
            return None
        return next((value for value in values if isinstance(value, Hidden)), None) or self.describe(*values)


def _task_size(cpu: Any, memory_mib: Any, gpus: Any) -> Sentence:
    vcpus = Sentence(f"{cpu / 1024:g} vCPU") if isinstance(cpu, int) else cpu
    return Sentence("{}, {} MiB, {} GPU" if gpus else "{}, {} MiB", vcpus, memory_mib, *([gpus] if gpus else []))


def _instances(count: Any, tasks_each: Any) -> Any:
    if not (isinstance(count, int) and isinstance(tasks_each, int)):
        return count
    return Sentence("{}, for {}", counted(count, "instance"), counted(count * tasks_each, "run"))


def _retries(limit: Any, rerun_interrupted: Any) -> Sentence:
    if not limit:
        return Sentence("off")
    return Sentence("up to {}, interrupted runs too" if rerun_interrupted else "up to {}, if never started", limit)


def _queues(queues: Any) -> Any:
    described = []
    for queue in map(as_dict, as_list(decoded(queues))):
        settings = [Sentence(f"{word} {{}}", queue[key]) for word, key in _QUEUE_SETTINGS.items() if key in queue]
        described.append(Sentence("{} ({})", queue.get("name"), settings) if settings else queue.get("name"))
    return described or None


_QUEUE_SETTINGS = {"limit": "concurrency_limit", "priority": "priority"}
FIGURES = (
    Figure("Concurrency limit", ("concurrency_limit",), lambda limit: Sentence("{} at once", limit)),
    Figure("Task size", ("cpu", "memory_mib", "gpus"), _task_size),
    Figure("Capacity", ("capacity",), lambda capacity: capacity),
    Figure("Warm capacity", ("warm_instances", "tasks_per_instance"), _instances, is_optional=True),
    Figure("Maximum capacity", ("max_instances", "tasks_per_instance"), _instances, is_optional=True),
    Figure("Image", ("image",), lambda image: image),
    Figure("Retries", ("retry_limit", "rerun_interrupted"), _retries),
    Figure("Queues", ("queues",), _queues),
)
