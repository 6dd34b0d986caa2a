"""Changes what the controller has stored of a pool. A change to the pool alone would be repaired by the next sweep."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import asdict
from typing import cast

from cdktf_prefect_ecs.clients.store import Store
from cdktf_prefect_ecs.contract.capacity import FargateProviders, HostGroup
from cdktf_prefect_ecs.contract.live_template import live_template
from cdktf_prefect_ecs.contract.reading import dump_request, parse_request
from cdktf_prefect_ecs.contract.requests import DesiredPool, key_of
from sandbox.aws.backend import Json
from sandbox.drills.installation import Installation
from sandbox.drills.plan import NAME
from sandbox.drills.workers import wait_for_worker_to_read_template
from sandbox.processes import wait_for


def _record_of(installation: Installation, pool: str) -> tuple[Store, str]:
    return Store(installation.sandbox.aws("dynamodb"), NAME), key_of("pool", pool)


def locked(installation: Installation, pool: str) -> AbstractContextManager[object]:
    """Keeps the controller from the pool, once a sweep that is under way has left it."""
    store, key = _record_of(installation, pool)
    return store.lock(key, until=time.time() + 300)


@contextmanager
def edited(installation: Installation, pool: str, *, edit: Callable[[Json], object]) -> Iterator[None]:
    store, key = _record_of(installation, pool)

    def swap(old: Json, new: Json) -> None:
        with locked(installation, pool):
            record = store.load(key)
            # Otherwise a deploy has stored a newer one.
            if record.request == old:
                record.request = new
                store.save(record)
        if _template_of(old) != _template_of(new):
            _wait_for_template(installation, pool, _template_of(new))

    original = store.load(key).request or {}
    changed = deepcopy(original)
    edit(changed["subject"])
    if dump_request(parse_request(changed)) != changed:
        raise ValueError("The edit sets a key that a stored pool does not have, so the controller would ignore it.")
    try:
        swap(original, changed)
        yield
    finally:
        installation.set_faults()
        swap(changed, original)


def _template_of(request: Json) -> Json:
    pool = cast(DesiredPool, parse_request(request).subject)
    return live_template(pool.spec, pool.wiring, {})


def _wait_for_template(installation: Installation, pool: str, template: Json) -> None:
    with installation.sandbox.prefect() as client:

        def is_applied() -> bool:
            installation.sweep()
            return client.read_work_pool(pool).base_job_template == template

        wait_for("the pool to follow its record", is_applied)
        wait_for_worker_to_read_template(client, pool)


def without_host_care(installation: Installation, pool: str) -> AbstractContextManager[None]:
    def forget_hosts(subject: Json) -> None:
        if subject["spec"]["capacity"]["kind"] == HostGroup.kind:
            subject["spec"]["capacity"] = asdict(FargateProviders(fargate_weights={}))

    return edited(installation, pool, edit=forget_hosts)


def without_claim(installation: Installation, pool: str) -> AbstractContextManager[None]:
    def unwrap(subject: Json) -> None:
        configuration = subject["wiring"]["job_template"]["job_configuration"]
        (override,) = configuration["task_run_request"]["overrides"]["containerOverrides"]
        configuration["command"] = override["command"] = "{{ command }}"

    return edited(installation, pool, edit=unwrap)
