"""Small drills, each with the defence that it tries and then without."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from sandbox import runs
from sandbox.drills.drill import Drill
from sandbox.drills.plan import FARGATE
from sandbox.drills.scripts import DRILLS
from sandbox.drills.setups import OURS, STOCK, Ours
from sandbox.processes import wait_for

pytestmark = pytest.mark.heavy

ONLY_AUTOMATIONS, NO_RECOVERY = Ours(controller=False), Ours(controller=False, automations=False)


def outage(trial, *, refusals):
    """Fargate refuses a run so many times, or until the worker gives it up."""
    trial.arena.set_faults(fargate_unavailable=True)
    (run,) = trial.submit((trial.deployment(1), 1))

    def is_over():
        tags = Counter(tag["value"] for request in trial.arena.sandbox.run_task_requests() for tag in request["tags"])
        return tags[str(run)] >= refusals or trial.count("CRASHED", "PAUSED")

    wait_for("the refusals", is_over)
    trial.arena.set_faults()


def small_burst(trial):
    trial.submit((trial.deployment(1), 10))


def tight_quota(trial):
    # Two tasks fit beside the workers, and they outlast a worker's patience with the others.
    trial.arena.set_faults(vcpu_quotas={"FARGATE": 4})
    trial.arena.sweep()
    trial.submit((trial.deployment(18), 2))
    trial.tasks("RUNNING", 1)
    runs.submit(trial.client, trial.deployment(0), 1)


DEFENCES = {
    "capacity provider strategy": (replace(DRILLS["burst-from-zero"], script=small_burst), OURS, STOCK, "lost"),
    "image cache": (DRILLS["docker-hub-down"], OURS, STOCK, "lost"),
    "patient worker": (Drill("blip", FARGATE, partial(outage, refusals=5)), NO_RECOVERY, STOCK, "lost"),
    "automations": (Drill("outage", FARGATE, partial(outage, refusals=99)), ONLY_AUTOMATIONS, NO_RECOVERY, "lost"),
    "limit that follows capacity": (Drill("quota", FARGATE, tight_quota), OURS, NO_RECOVERY, "lost"),
    "retry after a task stop": (DRILLS["stop-events"], OURS, NO_RECOVERY, "lost"),
    "stopping a spare task": (DRILLS["reply-lost"], OURS, NO_RECOVERY, "twice"),
    "freeing a stuck slot": (DRILLS["worker-killed"], OURS, NO_RECOVERY, "leaked"),
    "replacing a lost host": (DRILLS["agent-disconnected"], OURS, NO_RECOVERY, "stuck"),
}


@pytest.mark.parametrize(("drill", "with_it", "without_it", "harm"), DEFENCES.values(), ids=DEFENCES)
def test_defence_matters(arena, drill, with_it, without_it, harm):
    defended = drill.play(arena, with_it)
    assert defended.is_clean, defended
    assert defended.completed == defended.runs > 0
    exposed = drill.play(arena, without_it)
    assert getattr(exposed, harm) > 0
    assert not exposed.is_clean


@pytest.mark.parametrize("name", ["lasting-causes", "parents-fill-pool", "child-fails-to-start", "subnet-nearly-full"])
def test_drill_is_clean(arena, name):
    outcome = DRILLS[name].play(arena, OURS)
    assert outcome.is_clean, outcome
    assert outcome.completed + outcome.explained == outcome.runs > 0
