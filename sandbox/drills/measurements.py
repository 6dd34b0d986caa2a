"""Drills that measure what the defences rest on. Each runs on our set-up, and only when it is named."""

import json
import subprocess
import sys
import time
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
    ids = trial.submit((trial.deployment(1), count))
    wait_for("the worker to take the runs", lambda: trial.count("SCHEDULED") == 0, seconds=300)
    (latecomer,) = runs.submit(client, trial.deployment(1))
    polls: set[datetime] = set()

    def all_have_failed() -> bool:
        polls.update(queue.last_polled for queue in client.read_work_queues(FARGATE) if queue.last_polled)
        return trial.count("PAUSED", "CRASHED") > 0 and trial.count("PENDING") <= 1

    wait_for("the submissions to fail", all_have_failed, seconds=600)
    client.update_work_pool(FARGATE, WorkPoolUpdate(concurrency_limit=POOLS[FARGATE].limit))
    trial.arena.set_faults()
    trial.arena.cli("suspend", NAME, "--minutes", "0")
    wait_for("the runs to recover", lambda: trial.count("COMPLETED") > count, seconds=600, interval=2)

    steps = [step for id in ids for step in pairwise(client.read_flow_run_states(id))]
    holds = [(after.timestamp - before.timestamp).total_seconds() for before, after in steps if after.name == HELD]
    due, *later = client.read_flow_run_states(latecomer)
    taken = next(state for state in later if state.is_pending())
    gaps = [(after - before).total_seconds() for before, after in pairwise(sorted(polls))]
    trial.notes += [
        f"a further run was taken after {(taken.timestamp - due.timestamp).total_seconds():.1f} s",
        f"between polls: {spread(gaps)}",
        f"{len(holds)} holds came after: {spread(holds)}",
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
