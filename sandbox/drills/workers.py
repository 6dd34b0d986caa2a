"""Replaces a pool's deployed worker with a changed one, for a while."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from sandbox.aws.backend import Json
from sandbox.drills.installation import Installation
from sandbox.processes import wait_for

_KEPT = ["family", "containerDefinitions", "cpu", "memory", "networkMode", "requiresCompatibilities"]
_KEPT += ["executionRoleArn", "taskRoleArn"]


@contextmanager
def edited_worker(installation: Installation, pool: str, *, edit: Callable[[Json], object]) -> Iterator[None]:
    """`edit` is given the worker's container definition."""
    ecs, cluster = installation.ecs, installation.name
    service = f"{cluster}-{pool}-worker"

    def roll_out(definition: str) -> None:
        old = installation.worker(pool)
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

    return edited_worker(installation, pool, edit=run_prefect_itself)
