"""Drills that measure what the defences rest on. Each runs on our set-up, and only when it is named."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import datetime
from itertools import pairwise

from prefect.client.schemas.actions import WorkPoolUpdate

from cdktf_prefect_ecs.spec.retries import HELD
from sandbox import runs
from sandbox.aws.backend import ACCOUNT, REGION
from sandbox.drills.drill import Drill
from sandbox.drills.plan import EC2, FARGATE, NAME, POOLS
from sandbox.drills.report import spread
from sandbox.drills.scripts import burst
from sandbox.drills.setups import OURS
from sandbox.drills.trial import Trial
from sandbox.processes import wait_for


def failing_burst(trial: Trial, count: int = 200) -> None:
    """Every submission fails at once. Does the worker go on polling, and do the automations keep up?"""
    client = trial.client
    # The controller would hold the limit at its ceiling.
    trial.arena.cli("suspend", NAME)
    client.update_work_pool(FARGATE, WorkPoolUpdate(concurrency_limit=count + 1))
    trial.arena.set_faults(fargate_unavailable=True)
    (worker,) = trial.arena.ecs.list_tasks(cluster=NAME, serviceName=f"{NAME}-{FARGATE}-worker")["taskArns"]
    polls: set[datetime] = set()
    checks: list[bool] = []

    def watch_worker_until(what: str, has_happened: Callable[[], bool]) -> None:
        def look() -> bool:
            polls.update(queue.last_polled for queue in client.read_work_queues(FARGATE) if queue.last_polled)
            checks.append(trial.arena.sandbox.control("health", task=worker)["healthy"])
            return has_happened()

        wait_for(what, look, seconds=600, interval=1)

    ids = trial.submit((trial.deployment(1), count))
    watch_worker_until(
        "the worker to take the runs", lambda: trial.count("SCHEDULED") == 0 or trial.count("PAUSED") > 0
    )
    (latecomer,) = runs.submit(client, trial.deployment(1))
    watch_worker_until("the submissions to fail", lambda: trial.count("PAUSED") > 0 and trial.count("PENDING") <= 1)
    client.update_work_pool(FARGATE, WorkPoolUpdate(concurrency_limit=POOLS[FARGATE].limit))
    trial.arena.set_faults()
    trial.arena.cli("suspend", NAME, "--minutes", "0")
    trial.expect("all recovered", lambda: trial.count("COMPLETED") > count, seconds=900)

    steps = [step for id in ids for step in pairwise(client.read_flow_run_states(id))]
    holds = [(after.timestamp - before.timestamp).total_seconds() for before, after in steps if after.name == HELD]
    releases = [(after.timestamp - before.timestamp).total_seconds() for before, after in steps if before.name == HELD]
    due, *later = client.read_flow_run_states(latecomer)
    taken = next(state for state in later if state.is_pending())
    gaps = [(after - before).total_seconds() for before, after in pairwise(sorted(polls))]
    trial.notes += [
        f"a further run was taken after {(taken.timestamp - due.timestamp).total_seconds():.1f} s",
        f"{sum(checks)} of {len(checks)} health checks passed",
        f"between polls: {spread(gaps)}",
        f"{len(holds)} holds came after: {spread(holds)}",
        f"they lasted: {spread(releases)}",
    ]


def backlog(trial: Trial, count: int = 2000) -> None:
    burst(trial, count, lengths=(1,))
    trial.bound = None
    environment = {"DEPLOYMENT": NAME, "OWNER": f"{ACCOUNT}/{REGION}/{NAME}", "AWS_DEFAULT_REGION": REGION}
    for left in (count, count // 2, count // 10):
        while (waiting := trial.count("SCHEDULED")) > left or not trial.count("RUNNING"):
            time.sleep(2)
        command = [sys.executable, "-m", "sandbox.drills.sweep_cost"]
        cost = json.loads(subprocess.check_output(command, env=trial.arena.project.environment | environment))
        trial.notes.append(f"sweep with {waiting} waiting: {cost['calls']} calls, {cost['megabytes']:.1f} MB")


MEASUREMENTS = {
    drill.name: drill
    for drill in (
        Drill("failing-burst", FARGATE, failing_burst, (OURS,)),
        Drill("backlog", EC2, backlog, (OURS,)),
    )
}
