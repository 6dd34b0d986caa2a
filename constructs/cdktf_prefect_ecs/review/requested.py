"""What a request to the controller tells of the declaration behind it. An earlier release left nothing else."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from cdktf_prefect_ecs.contract.declarations import Setting, settings_at
from cdktf_prefect_ecs.contract.requests import DesiredAutomation, DesiredLimit, DesiredPool, Subject
from cdktf_prefect_ecs.contract.settings import StoredTimings
from cdktf_prefect_ecs.review.requests import subject_of
from cdktf_prefect_ecs.review.values import Json, as_dict, as_list, decoded, dig

# What the library sets in a flow's container, unless the user does.
_OUR_VARIABLES = {
    *("AWS_DEFAULT_REGION", "AWS_REGION", "PREFECT_ECS_CLAIM"),
    *("PREFECT_ECS_API_CERTIFICATE", "PREFECT_ECS_RESULT_BLOCK", "PREFECT_ECS_SITECUSTOMIZE"),
    *("PREFECT_ECS_OUTAGE_SECONDS", "PREFECT_ECS_MODULE_SITECUSTOMIZE", "PREFECT_ECS_MODULE_PREFECT_ECS_OUTAGES"),
    "PREFECT_ECS_MODULE_PREFECT_ECS_DEFAULT_STORAGE",
    *("PREFECT_CLIENT_MAX_RETRIES", "PREFECT_CLIENT_RETRY_EXTRA_CODES"),
    *("PREFECT_FLOWS_HEARTBEAT_FREQUENCY", "PREFECT_FLOW_RUN_EXECUTE_SIGTERM_BEHAVIOR"),
}
# A request holds these in place of an argument that was left out.
_UNSET: tuple[Any, ...] = (None, False, "", [], {})


@dataclass
class Requested:
    values: Json = field(default_factory=dict)
    """By path. Nothing is known of any other."""

    @property
    def settings(self) -> Iterator[Setting]:
        for path, value in self.values.items():
            for setting in settings_at(path, value):
                yield setting._replace(is_default=setting.value in _UNSET and setting.path != "limit")

    def tells_of(self, path: str) -> bool:
        return any(path == known or path.startswith((f"{known}.", f"{known}[")) for known in self.values)


def requested_in(subject: Subject | None, *, declared: Collection[str] = ()) -> Requested:
    """`declared` has the paths that the user sets now."""
    match subject:
        case DesiredLimit():
            decay = subject.slot_decay_per_second
            return Requested({"limit": subject.limit, "slot_decay_per_second": decay, "adopt": subject.adopt})
        case DesiredAutomation():
            return Requested(vars(subject.automation))
        case DesiredPool():
            return Requested(_of_pool(subject, declared))
    return Requested()


def requested_of_installation(pool_calls: Iterable[Json]) -> Requested:
    """Each pool's request has the installation's timings."""
    for call in pool_calls:
        if isinstance(subject := subject_of(call), DesiredPool):
            url = dig(decoded(call.get("input")), "connection", "url")
            # It may hold one that has since been removed.
            stored, known = as_dict(dig(subject.watch, "timings")), {each.name for each in fields(StoredTimings)}
            timings = {name: value for name, value in stored.items() if name in known}
            return Requested({"prefect.url": url, **_under("timings", timings)})
    return Requested()


def _of_pool(pool: DesiredPool, declared: Collection[str]) -> Json:
    container = dig(pool.job_template, "job_configuration", "task_definition", "containerDefinitions")
    variables = {str(dig(each, "name")): dig(each, "value") for each in as_list(dig(container, "environment"))}
    env = {
        name: text
        for name, text in variables.items()
        if name not in _OUR_VARIABLES or f"runtime.env.{name}" in declared
    }
    return {
        "description": pool.description,
        "adopt": pool.adopt,
        "queues": pool.queues,
        "runtime.env": env,
        **_under("retries", dig(pool.watch, "retries")),
    }


def _under(path: str, values: Any) -> Json:
    return {f"{path}.{name}": value for name, value in as_dict(values).items()}
