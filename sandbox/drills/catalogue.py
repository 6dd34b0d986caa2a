"""Every drill, and the order in which they are played."""

from collections.abc import Collection, Sequence

from sandbox.drills.drill import Drill
from sandbox.drills.plan import (
    AHEAD,
    EC2,
    FARGATE,
    LARGEST,
    MIXED,
    NARROW,
    ON_SQLITE,
    OVERFLOW,
    PARENTS,
    SERVED,
    SMALL,
    SPOT,
    SPOT_OVERFLOW,
)
from sandbox.drills.scripts import (
    bursts,
    capacity,
    chaos,
    children,
    hosts,
    images,
    measurements,
    outages,
    overflow,
    repeats,
    schedules,
    server,
    sizes,
    stops,
)
from sandbox.drills.setups import EXPERT, OURS, STOCK, STRATEGY_10, STRATEGY_30, WITH_STOCK_WORKER, Ours

Round = Sequence[Sequence[Drill]]
"""Lanes, which are played side by side. No fault of one lane may reach the pool of another."""


def _alone(*drills: Drill) -> Round:
    return [drills]


# The model interrupts a task of any Fargate pool alike, and this pool has the default retries.
_OPTED_IN, _WITH_DEFAULTS = Ours("ours, with reruns"), Ours(capacity=FARGATE)
_BY_LARGEST = Ours("one pool, limited by its largest size", capacity=LARGEST, is_rival=True)
_SPLIT = Ours("two pools, split by hand", capacity=SMALL, is_rival=True)

_WHOLE_PLAY: list[Round] = [
    [
        # The two whose times are compared come last, when the other lane has ended.
        [Drill("burst", EC2, bursts.burst, (STOCK, STRATEGY_10, STRATEGY_30, EXPERT, OURS), review=bursts.slot_waits)],
        [Drill("fargate-unavailable", FARGATE, capacity.fargate_unavailable)],
    ],
    _alone(
        Drill("claim-cost", FARGATE, measurements.claim_cost, (OURS,)),
        Drill("reply-lost", FARGATE, repeats.reply_lost),
        Drill("controller-away", FARGATE, outages.controller_away, (OURS, WITH_STOCK_WORKER)),
        Drill("children-in-outage", FARGATE, children.children_in_outage),
        Drill("ecs-fan-out", SPOT, children.ecs_fan_out, (OURS,)),
        Drill("chaos", EC2, chaos.chaos),
    ),
    [
        [
            Drill("dead-host", EC2, hosts.dead_host),
            Drill("broken-hosts", EC2, hosts.broken_hosts, warm_hosts=2),
            Drill("scale-out-fails", EC2, capacity.scale_out_fails),
        ],
        [
            Drill("spot-before-start", SPOT, stops.spot_before_start),
            Drill("spot-after-start", SPOT, stops.spot_after_start, (_WITH_DEFAULTS, _OPTED_IN, EXPERT)),
            Drill("child-fails-to-start", SPOT, children.child_fails_to_start, (OURS,)),
            Drill("vcpu-quota", FARGATE, capacity.vcpu_quota),
            Drill("docker-hub", FARGATE, images.docker_hub, (OURS, EXPERT, STOCK)),
            Drill("new-deployments", FARGATE, bursts.new_deployments, (OURS,)),
        ],
    ],
    _alone(
        Drill("prefect-down", FARGATE, outages.prefect_down, (OURS,)),
        Drill("registry-down", FARGATE, images.registry_down, (OURS,)),
        Drill("worker-killed", FARGATE, outages.worker_killed),
        Drill("observer-misses-stops", SPOT, stops.observer_misses_stops),
        Drill("lasting-causes", FARGATE, stops.lasting_causes),
        Drill("guardduty", SPOT, stops.guardduty, (OURS,)),
        Drill("parents-fill-pool", PARENTS, children.parents_fill_pool, (OURS, STOCK)),
        Drill("deploy-in-burst", EC2, bursts.deploy_in_burst),
    ),
    _alone(
        Drill("overflow", OVERFLOW, overflow.capacity_gone, (OURS,), warm_hosts=0),
        Drill("spot-overflow", SPOT_OVERFLOW, overflow.spot_interrupted, (OURS,)),
        Drill("out-of-memory", MIXED, sizes.out_of_memory, (OURS,), warm_hosts=None),
        Drill("large-runs-unattended", MIXED, sizes.large_runs_unattended, (OURS,), warm_hosts=None),
        Drill("child-behind-a-large-run", NARROW, children.child_behind_a_large_run, (OURS,)),
        Drill("forbidden-large-run", NARROW, sizes.forbidden_large_run, (OURS,)),
        Drill("scheduled-burst", AHEAD, schedules.scheduled_burst, (EXPERT, OURS), warm_hosts=0),
        Drill("mixed-sizes", MIXED, sizes.mixed_sizes, (_BY_LARGEST, _SPLIT, OURS), warm_hosts=None, rival=_SPLIT),
    ),
]
_SERVER_FAULTS = {
    "server-replica-killed": server.replica_killed,
    "server-services-killed": server.services_killed,
    "server-services-stalled": server.services_stalled,
    "server-database-restarted": server.database_restarted,
    "server-valkey-emptied": server.valkey_emptied,
    "server-redeployed": server.redeployed,
}
_WHOLE_PLAY += [
    _alone(
        Drill("server-burst", SERVED, bursts.burst, (OURS,)),
        *(
            Drill(name, SERVED, script, (OURS,), review=server.no_slot_is_held)
            for name, script in _SERVER_FAULTS.items()
        ),
    ),
    _alone(Drill("sqlite-burst", ON_SQLITE, bursts.burst, (Ours("ours, on one SQLite server", is_rival=True),))),
]
_ONLY_WHEN_NAMED = _alone(
    Drill("agent-disconnected", EC2, hosts.agent_disconnected, (OURS,)),
    Drill("subnet-nearly-full", FARGATE, capacity.subnet_nearly_full, (OURS,)),
    Drill("burst-from-zero", EC2, bursts.burst, (EXPERT, OURS), warm_hosts=0),
    Drill("failing-burst", FARGATE, measurements.failing_burst, (OURS,)),
    Drill("backlog", EC2, measurements.backlog, (OURS,)),
)
_ALL = [*_WHOLE_PLAY, _ONLY_WHEN_NAMED]

DRILLS = {drill.name: drill for lanes in _ALL for lane in lanes for drill in lane}


def rounds_of(names: Collection[str]) -> list[Round]:
    """The named drills, or with no names the whole play."""
    if not names:
        return _WHOLE_PLAY
    return [[[drill for drill in lane if drill.name in names] for lane in lanes] for lanes in _ALL]
