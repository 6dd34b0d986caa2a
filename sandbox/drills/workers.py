"""Changes a pool's deployed worker for a while, and waits for a change to reach it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from prefect.client.orchestration import SyncPrefectClient

from sandbox.aws.backend import Json
from sandbox.drills.installation import Installation
from sandbox.processes import wait_for, wait_for_more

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


def wait_for_worker_to_read_template(client: SyncPrefectClient, pool: str) -> None:
    def last_heartbeat() -> object:
        return max(filter(None, (each.last_heartbeat_time for each in client.read_workers_for_work_pool(pool))))

    # The worker reads its template before each heartbeat, and the first may be under way.
    wait_for_more(2, "heartbeats", last_heartbeat)


def with_stock_worker(installation: Installation, pool: str) -> AbstractContextManager[None]:
    def run_prefect_itself(container: Json) -> None:
        command = container["command"]
        command[: command.index("worker")] = ["prefect"]

    return edited_worker(installation.ecs, installation.name, pool, run_prefect_itself)
