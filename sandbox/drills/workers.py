"""Replaces a pool's deployed worker with a changed one, for a while."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from sandbox.aws.backend import Json
from sandbox.drills.installation import Installation
from sandbox.processes import wait_for

_KEPT = ["family", "containerDefinitions", "cpu", "memory", "networkMode", "requiresCompatibilities"]
_KEPT += ["executionRoleArn", "taskRoleArn"]


@contextmanager
def edited_worker(ecs: Any, cluster: str, pool: str, edit: Callable[[Json], object]) -> Iterator[None]:
    """`edit` is given the worker's container definition."""
    service = f"{cluster}-{pool}-worker"

    def roll_out(definition: str) -> None:
        old = ecs.list_tasks(cluster=cluster, serviceName=service)["taskArns"][0]
        ecs.update_service(cluster=cluster, service=service, taskDefinition=definition)
        # ListTasks omits a worker that is stopping, and that can still take a run.
        described = partial(ecs.describe_tasks, cluster=cluster, tasks=[old])
        wait_for("the old worker to stop", lambda: described()["tasks"][0]["lastStatus"] == "STOPPED")

    deployed = ecs.describe_services(cluster=cluster, services=[service])["services"][0]["taskDefinition"]
    definition = ecs.describe_task_definition(taskDefinition=deployed)["taskDefinition"]
    edit(definition["containerDefinitions"][0])
    edited = ecs.register_task_definition(**{key: definition[key] for key in _KEPT})
    try:
        roll_out(edited["taskDefinition"]["taskDefinitionArn"])
        yield
    finally:
        roll_out(deployed)


def with_stock_worker(installation: Installation, pool: str) -> AbstractContextManager[None]:
    def run_prefect_itself(container: Json) -> None:
        command = container["command"]
        command[: command.index("worker")] = ["prefect"]

    return edited_worker(installation.ecs, installation.name, pool, run_prefect_itself)
