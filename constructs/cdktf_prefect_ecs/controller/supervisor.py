"""Looks after the pools between deploys: on each batch of events, and on each sweep."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient

from cdktf_prefect_ecs.controller import capacity, shares, suspects, vitals
from cdktf_prefect_ecs.controller.clients import Clients
from cdktf_prefect_ecs.controller.connection import connect
from cdktf_prefect_ecs.controller.lifecycle import parse_request
from cdktf_prefect_ecs.controller.metrics import report
from cdktf_prefect_ecs.controller.recovery import Recovery
from cdktf_prefect_ecs.controller.store import Store
from cdktf_prefect_ecs.controller.watched_pool import WatchedPool
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.spec.alerts import Metric
from cdktf_prefect_ecs.spec.names import pool_task_marker
from cdktf_prefect_ecs.spec.requests import Connection, DesiredPool, key_of

logger = logging.getLogger(__name__)

# Keeps one sweep within its minute, and within Prefect Cloud's rate limit. The next takes the rest.
_SUSPECTS_A_SWEEP = 100


class Supervisor(ExitStack):
    """One invocation's work. A fault with one run or pool does not hold up the rest, but does fail the invocation."""

    def __init__(self, aws: Clients, *, deployment: str, owner: str, deadline: float) -> None:
        super().__init__()
        self._aws, self._deployment, self._owner, self._deadline = aws, deployment, owner, deadline
        self._store = Store(aws.dynamodb, deployment)
        self._clients: dict[Connection, SyncPrefectClient] = {}
        self._watched: dict[str, WatchedPool | None] = {}
        self._shortages: dict[str, float] = {}
        self._faults: list[str] = []

    def sweep(self) -> dict[str, Mapping[Metric, float]]:
        figures: dict[str, Mapping[Metric, float]] = {}
        for pool in self._pools:
            with self._tolerating(f"pool {pool.name}"):
                self._settle(pool, suspects.from_sweep(pool)[:_SUSPECTS_A_SWEEP])
        self._adjust_limits()
        for pool in self._pools:
            with self._tolerating(f"pool {pool.name}"):
                figures[pool.name] = vitals.measure(pool)
                report(self._deployment, figures[pool.name], Pool=pool.name)
        self._raise_faults()
        return figures

    def handle(self, events: Sequence[Mapping[str, Any]]) -> None:
        task_details, capacity_changed = defaultdict(list), False
        for event in events:
            if event["detail-type"] == "ECS Task State Change":
                pool_name = event["detail"]["startedBy"].removeprefix(pool_task_marker(self._deployment))
                task_details[pool_name].append(event["detail"])
            elif event["detail-type"] in ("ECS Service Action", "ECS Deployment State Change"):
                report(self._deployment, {Metric.SERVICE_FAILURES: 1})
            else:
                capacity_changed = True
        for name, details in task_details.items():
            if pool := self._pool(name):
                self._settle(pool, suspects.from_events(pool, details))
        if capacity_changed or self._shortages:
            self._adjust_limits()
        self._raise_faults()

    def _settle(self, pool: WatchedPool, found: Sequence[suspects.Suspect]) -> None:
        recovery = Recovery(pool)
        for run, tasks in found:
            with self._tolerating(f"run {run.id}"):
                recovery.settle(run, tasks)
        if times := [time for finding, time in recovery.start_failures if capacity.is_shortage(finding)]:
            self._shortages[pool.name] = max(times)

    def _adjust_limits(self) -> None:
        known, free = [], {}
        with self._tolerating("the vCPU quotas"):
            known.append(shares.by_quota(self._aws, self._pools))
        with self._tolerating("the subnets"):
            free = shares.free_addresses(self._aws, self._pools)
            known.append(shares.by_addresses(free, self._pools))
        for pool in self._pools:
            key = key_of("pool", pool.name)
            with self._tolerating(f"the limit of {pool.name}"), self._store.lock(key, until=self._deadline):
                record = self._store.load(key)
                # Terraform may have changed or removed the pool since we read it.
                if record.request and parse_request(record.request).subject == pool.desired:
                    capacity.follow(
                        pool,
                        Workspace(client=pool.client, owner=self._owner, store=self._store, record=record),
                        shares=[share[pool.name] for share in known if pool.name in share],
                        free_addresses=free,
                        failed_at=self._shortages.get(pool.name),
                    )

    @cached_property
    def _pools(self) -> list[WatchedPool]:
        prefix = key_of("pool", "")
        names = [key.removeprefix(prefix) for key in self._store.record_keys() if key.startswith(prefix)]
        return [pool for name in names if (pool := self._pool(name))]

    def _pool(self, name: str) -> WatchedPool | None:
        if name not in self._watched:
            self._watched[name] = self._load(name)
        return self._watched[name]

    def _load(self, name: str) -> WatchedPool | None:
        record = self._store.load(key_of("pool", name))
        request = parse_request(record.request) if record.request else None
        if not (request and request.connection and isinstance(request.subject, DesiredPool) and request.subject.watch):
            return None
        if request.connection not in self._clients:
            self._clients[request.connection] = self.enter_context(connect(request.connection, self._aws.secrets))
        return WatchedPool(
            deployment=self._deployment,
            desired=request.subject,
            watch=request.subject.watch,
            watched_since=datetime.fromtimestamp(record.memory["since"], UTC),
            client=self._clients[request.connection],
            aws=self._aws,
            store=self._store,
        )

    @contextmanager
    def _tolerating(self, what: str) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError:
            # Prefect has gone away, and every further call would wait out its retries.
            raise
        except Exception as error:
            logger.exception("Could not look after %s", what)
            self._faults.append(f"{what}: {error}")

    def _raise_faults(self) -> None:
        if self._faults:
            raise OperationError("The controller could not look after " + "; ".join(self._faults[:10]))
