"""Which runs have stopped sending Prefect's heartbeat events."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from prefect.client.schemas.objects import FlowRun

from cdktf_prefect_ecs.controller.watched_pool import WatchedPool, now

_MISSED_HEARTBEATS = 3


def silent_runs(pool: WatchedPool, runs: Iterable[FlowRun]) -> set[UUID]:
    """Those whose state is older than three heartbeats, and that sent none in that time."""
    until = now()
    since = until - timedelta(seconds=_MISSED_HEARTBEATS * pool.watch.timings.heartbeat_seconds)
    expected = {f"prefect.flow-run.{run.id}": run.id for run in runs if run.state and run.state.timestamp < since}
    if not expected:
        return set()
    heartbeats = {
        "occurred": {"since": since.isoformat(), "until": until.isoformat()},
        "event": {"name": ["prefect.flow-run.heartbeat"]},
        "resource": {"id": sorted(expected)},
    }
    counts = pool.client.request(
        "POST", "/events/count-by/{countable}", path_params={"countable": "resource"}, json={"filter": heartbeats}
    )
    heard = {count["value"] for count in counts.json()}
    return {id for resource, id in expected.items() if resource not in heard}
