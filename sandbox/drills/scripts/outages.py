"""The worker, the controller or Prefect is away."""

import time

from cdktf_prefect_ecs.spec.retries import HELD, release_automation
from sandbox import runs
from sandbox.drills.plan import EC2, NAME, TIMINGS
from sandbox.drills.scripts.repeats import lose_replies, release_late
from sandbox.drills.trial import Trial
from sandbox.processes import wait_for


def worker_killed(trial: Trial) -> None:
    trial.arena.set_faults(run_task_hangs=True)
    trial.submit((trial.deployment(1), 6))
    wait_for("the worker to take the runs", lambda: trial.count("PENDING") == 6)
    trial.arena.sandbox.control("kill", task=trial.arena.worker(trial.pool))
    trial.arena.set_faults()


def is_standby_on(trial: Trial) -> bool:
    (release,) = trial.client.read_automations_by_name(release_automation(NAME))
    return release.enabled


def controller_away(trial: Trial) -> None:
    wait_for("the standby to be off", lambda: not is_standby_on(trial))
    with trial.arena.suspended():
        trial.case = "reply lost"
        lose_replies(trial, trial.mix(6, 3))
        trial.case = "late release"
        ended, running = trial.submit(*trial.mix(3, 0)), trial.submit(*trial.mix(3, 20))
        runs.wait_until_final(trial.client, ended)
        trial.wait_for_step("began", running)
        release_late(trial, ended + running)
        trial.expect("standby took over", lambda: is_standby_on(trial), seconds=2 * TIMINGS.takeover_seconds)
        # The fault below would spare the late releases their second task.
        wait_for("the second tasks", lambda: not trial.count("SCHEDULED"))
        time.sleep(2 * TIMINGS.worker_poll_seconds)
        trial.case = "submission fails"
        trial.arena.set_faults(fargate_unavailable=True)
        refused = trial.submit(*trial.mix(4, 1))
        wait_for("the standby to hold the runs", lambda: trial.have_been(refused, HELD), interval=1)
        trial.arena.set_faults()
        trial.expect("standby retried", lambda: trial.have_been(refused, "Completed", "Failed"), seconds=90)
    trial.expect("controller took back", lambda: not is_standby_on(trial), seconds=30)


def prefect_down(trial: Trial) -> None:
    arena, outage = trial.arena, 3 * TIMINGS.heartbeat_seconds + 5
    arena.reset(EC2)
    trial.case = "running"
    trial.wait_for_step("began", trial.submit(*trial.mix(2, outage + 40)))
    trial.case = "submissions failing"
    arena.set_faults(fargate_unavailable=True)
    trial.submit(*trial.mix(10, 1))
    wait_for("the first submissions to fail", lambda: trial.count("CRASHED", "PAUSED"), interval=0.2)
    trial.case = "starting"
    trial.submit((trial.deployment(1, pool=EC2), 3))
    trial.tasks("PENDING", 1)
    arena.sandbox.stop_prefect()
    ends = time.monotonic() + outage
    try:
        arena.project.environment["DRILL_DESCRIPTION"] = text = f"Changed at {time.time():.0f}"
        errors = arena.project.deploy().errors
        trial.expect("deploy named the outage", lambda: "is unreachable" in errors, seconds=0)
        time.sleep(max(0, ends - time.monotonic()))
    finally:
        arena.set_faults()
        arena.sandbox.start_prefect()
    read = trial.client.read_work_pool
    trial.expect("sweep finished its update", lambda: (read(trial.pool).description or "").startswith(text))
