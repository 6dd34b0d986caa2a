"""The drills."""

import random
import time
from functools import partial
from uuid import UUID

from prefect.client.schemas.actions import WorkPoolUpdate

from cdktf_prefect_ecs.spec.images import DOCKER_HUB, PREFECT_IMAGE
from sandbox import runs
from sandbox.aws import pace
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.drills import plan
from sandbox.drills.drill import Drill
from sandbox.drills.plan import EC2, FARGATE, NAME, PARENTS, POOLS, SPOT, SWEEP_SECONDS, TIMINGS
from sandbox.drills.report import spread
from sandbox.drills.setups import FIXED_LIMIT, OURS, STOCK, WITH_STRATEGY
from sandbox.drills.trial import Trial
from sandbox.processes import wait_for


def drain_bound(work: float, *, warm_hosts: int) -> float:
    """No schedule is quicker: every slot is busy from the first moment at which ECS could have its host."""
    first = pace.SCALING_REACTION + pace.HOST_BOOT
    # From zero, ECS launches two hosts, and more only after their warm-up.
    joins = [0] * warm_hosts or [first, first]
    joins += [first + (0 if warm_hosts else TIMINGS.instance_warmup_seconds)] * (plan.MAX_HOSTS - len(joins))
    return min((work / plan.SLOTS_A_HOST + sum(joins[:used])) / used for used in range(1, len(joins) + 1))


def burst(trial: Trial, count: int = 200, lengths: tuple[int, ...] = (12, 15, 18, 21, 24)) -> None:
    deployments = {seconds: trial.deployment(seconds) for seconds in lengths}
    drawn = random.Random(1).choices(lengths, k=count)
    trial.bound = drain_bound(sum(drawn) + count * pace.TASK_START, warm_hosts=len(trial.arena.hosts()))
    trial.wants_timeline = count <= 200
    trial.submit(*((deployments[seconds], 1) for seconds in drawn))


def _note_slot_waits(trial: Trial) -> None:
    """In a backlog, the n-th run to end frees the slot that the n-th run beyond the limit takes."""
    if not trial.is_ours:
        return
    states = [state for run in trial.read_runs() for state in trial.client.read_flow_run_states(run.id)]
    taken = sorted(state.timestamp for state in states if state.name == "Pending")[POOLS[EC2].limit :]
    freed = sorted(state.timestamp for state in states if state.is_completed())
    waits = [(after - before).total_seconds() for before, after in zip(freed, taken, strict=False)]
    trial.notes.append(f"a freed slot waited: {spread(waits)}")


def _expect_limit(trial: Trial, value: int) -> None:
    if trial.has_controller:
        limit = partial(trial.client.read_work_pool, trial.pool)
        trial.expect(f"limit fell to {value}", lambda: limit().concurrency_limit == value, seconds=30)


def scale_out_fails(trial: Trial) -> None:
    outage = pace.PROVISIONING_TIMEOUT + 8
    trial.arena.set_faults(launches_fail=True)
    ends = time.monotonic() + outage
    trial.submit((trial.deployment(outage), plan.SLOTS_A_HOST))
    trial.tasks("RUNNING", plan.SLOTS_A_HOST)
    runs.submit(trial.client, trial.deployment(), 33)
    _expect_limit(trial, plan.SLOTS_A_HOST + 1)
    time.sleep(max(0, ends - time.monotonic()))
    trial.arena.set_faults()


def fargate_unavailable(trial: Trial) -> None:
    trial.arena.set_faults(fargate_unavailable=True)
    trial.submit((trial.deployment(), 12))
    # Longer than the worker's patience.
    time.sleep(25)
    trial.arena.set_faults()


def vcpu_quota(trial: Trial) -> None:
    # After the workers' four vCPUs, this leaves half of what the two on-demand pools could use.
    trial.arena.set_faults(vcpu_quotas={"FARGATE": 12})
    _expect_limit(trial, POOLS[FARGATE].limit // 2)
    trial.submit((trial.deployment(8), 18))


def _interrupt(trial: Trial, status: str, count: int, deployment: UUID | None = None) -> None:
    for task in trial.tasks(status, count, deployment):
        trial.arena.sandbox.control("interrupt", task=task["taskArn"])


def spot_before_start(trial: Trial) -> None:
    trial.submit((trial.deployment(), 8))
    _interrupt(trial, "PENDING", 4)


def spot_after_start(trial: Trial) -> None:
    trial.may_rerun = True
    trial.submit((trial.deployment(8), 8))
    wait_for("the flows to begin", lambda: len(trial.steps("began")) == 8)
    _interrupt(trial, "RUNNING", 4)


def docker_hub(trial: Trial, **fault: object) -> None:
    image = f"example/flows:{STAND_IN_TAG}"
    trial.arena.sandbox.publish_upstream(DOCKER_HUB, "example/flows", STAND_IN_TAG)
    if trial.is_ours:
        # Our pools refuse the plain name, and say to do this.
        image = trial.arena.cli("image", image)
    trial.arena.set_faults(**fault)
    trial.submit((trial.deployment(2, image=image), 12))


def new_deployments(trial: Trial) -> None:
    trial.submit(*((trial.deployment(1), 1) for _ in range(50)))


def subnet_nearly_full(trial: Trial) -> None:
    trial.arena.set_faults(subnet_room={trial.arena.group()["VPCZoneIdentifier"].split(",")[0]: 1})
    trial.submit((trial.deployment(), 24))


def worker_killed(trial: Trial) -> None:
    trial.arena.set_faults(run_task_hangs=True)
    trial.submit((trial.deployment(), 6))
    wait_for("the worker to take the runs", lambda: trial.count("PENDING") == 6)
    for worker in trial.arena.ecs.list_tasks(cluster=NAME, serviceName=f"{NAME}-{trial.pool}-worker")["taskArns"]:
        trial.arena.sandbox.control("kill", task=worker)
    trial.arena.set_faults()


def reply_lost(trial: Trial) -> None:
    trial.arena.set_faults(replies_to_lose=6)
    # The second task comes while the long flows run, and mostly after the short ones have completed.
    trial.submit((trial.deployment(1), 3), (trial.deployment(15), 3))
    wait_for("the worker to ask again", lambda: all(run.infrastructure_pid for run in trial.read_runs()))


def stop_events(trial: Trial) -> None:
    trial.submit((trial.deployment(6), 6))
    trial.arena.set_faults(stop_events=["lost", "duplicated", "late"] * 2)
    _interrupt(trial, "PENDING", 6)


def agent_disconnected(trial: Trial) -> None:
    (host,) = trial.arena.hosts()
    trial.submit((trial.deployment(30), 3))
    wait_for("the long flows to begin", lambda: len(trial.steps("began")) == 3)
    runs.submit(trial.client, trial.deployment(), 3)
    trial.tasks("PENDING", 3)
    trial.arena.sandbox.control("agent", host=host, connected=False)
    if trial.has_controller:
        trial.expect("host replaced", lambda: host not in trial.arena.hosts())


def prefect_down(trial: Trial) -> None:
    arena, outage = trial.arena, 3 * TIMINGS.heartbeat_seconds + 5
    real = arena.cli("image", PREFECT_IMAGE)
    trial.submit((trial.deployment(outage + 25, image=real, flow="keep_ledger"), 2))
    wait_for("the long flows to begin", lambda: len(trial.steps("began")) == 2)
    # These tasks start into the outage.
    runs.submit(trial.client, trial.deployment(), 3)
    trial.tasks("PENDING", 3)
    arena.sandbox.stop_prefect()
    ends = time.monotonic() + outage
    try:
        if trial.is_ours:
            arena.project.environment["DRILL_DESCRIPTION"] = text = f"Changed at {time.time():.0f}"
            errors = arena.project.deploy().errors
            trial.expect("deploy named the outage", lambda: "is unreachable" in errors, seconds=0)
        time.sleep(max(0, ends - time.monotonic()))
    finally:
        arena.sandbox.start_prefect()
    if trial.is_ours:
        read = partial(trial.client.read_work_pool, trial.pool)
        trial.expect("sweep finished its update", lambda: (read().description or "").startswith(text))


def lasting_causes(trial: Trial) -> None:
    missing = trial.deployment(image=f"{trial.arena.repository}:never-pushed", doomed_by="image.not-found")
    hungry = trial.deployment(env={"STAND_IN_MEMORY_MIB": "4096"}, doomed_by="container.oom")
    trial.submit((missing, 2), (hungry, 2))
    wait_for("those runs to end", lambda: trial.count("CRASHED") == 4)
    trial.arena.set_faults(secrets_missing=True)
    runs.submit(trial.client, trial.deployment(doomed_by="secret.not-found"), 2)


def parents_fill_pool(trial: Trial) -> None:
    limit = POOLS[PARENTS].limit
    trial.submit((trial.deployment(0, env={"STAND_IN_CHILD": str(trial.deployment(1))}), limit))
    if trial.is_ours:
        figures = trial.arena.figures
        trial.expect("deadlock reported", lambda: figures and figures[-1][PARENTS]["Deadlocked"])
        # What the alarm tells a person to do.
        trial.arena.cli("suspend", NAME)
        time.sleep(SWEEP_SECONDS)
        trial.client.update_work_pool(PARENTS, WorkPoolUpdate(concurrency_limit=2 * limit))
        trial.expect("ended by raising the limit", lambda: trial.count("COMPLETED") == 2 * limit)
        trial.arena.cli("suspend", NAME, "--minutes", "0")


def child_fails_to_start(trial: Trial) -> None:
    child = trial.deployment(1)
    parent = trial.deployment(0, pool=PARENTS if trial.is_ours else None, env={"STAND_IN_CHILD": str(child)})
    trial.submit((parent, 3))
    _interrupt(trial, "PENDING", 2, deployment=child)


def deploy_in_burst(trial: Trial) -> None:
    arena = trial.arena
    generation = str(int(arena.project.environment.get("DRILL_GENERATION", "0")) + 1)
    arena.project.environment["DRILL_GENERATION"] = generation
    arena.sandbox.publish_upstream(DOCKER_HUB, plan.NEXT_WORKER_IMAGE, generation)
    (host,) = arena.hosts()
    trial.submit((trial.deployment(20), 100))
    arena.project.deploy().require_success()
    if trial.is_ours:
        trial.expect("deploy ended inside the burst", lambda: trial.count("COMPLETED") < 100, seconds=0)
    trial.expect("hosts replaced", lambda: host not in arena.hosts())


DRILLS = {
    drill.name: drill
    for drill in (
        Drill("burst", EC2, burst, (OURS, STOCK, FIXED_LIMIT, WITH_STRATEGY), review=_note_slot_waits),
        # With no warm capacity, the usual advice would be a limit of zero.
        Drill("burst-from-zero", EC2, burst, (OURS, STOCK, WITH_STRATEGY), warm_hosts=0),
        Drill("scale-out-fails", EC2, scale_out_fails),
        Drill("fargate-unavailable", FARGATE, fargate_unavailable),
        Drill("vcpu-quota", FARGATE, vcpu_quota),
        Drill("spot-before-start", SPOT, spot_before_start),
        Drill("spot-after-start", SPOT, spot_after_start),
        Drill("docker-hub-limit", FARGATE, partial(docker_hub, docker_hub_pulls=4)),
        Drill("docker-hub-down", FARGATE, partial(docker_hub, docker_hub_down=True)),
        Drill("new-deployments", FARGATE, new_deployments),
        Drill("subnet-nearly-full", FARGATE, subnet_nearly_full),
        Drill("worker-killed", FARGATE, worker_killed),
        Drill("reply-lost", FARGATE, reply_lost),
        Drill("stop-events", SPOT, stop_events),
        Drill("agent-disconnected", EC2, agent_disconnected),
        Drill("prefect-down", FARGATE, prefect_down),
        Drill("lasting-causes", FARGATE, lasting_causes),
        Drill("parents-fill-pool", PARENTS, parents_fill_pool),
        Drill("child-fails-to-start", SPOT, child_fails_to_start),
        Drill("deploy-in-burst", EC2, deploy_in_burst),
    )
}
