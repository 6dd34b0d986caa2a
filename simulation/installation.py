"""What a deploy leaves in Prefect and in the controller's table, for one Fargate pool with the default timings."""

from dataclasses import asdict
from functools import cache

from cdktf_prefect_ecs.controller.ownership import Description
from cdktf_prefect_ecs.controller.store import Record, Store, SweepProgress
from cdktf_prefect_ecs.spec.job_template import CLAIM_VARIABLE
from cdktf_prefect_ecs.spec.requests import Connection, DesiredAutomation, DesiredPool, Request, Watch, key_of
from cdktf_prefect_ecs.spec.retries import SWEPT, Retries, controller_resource, submission_automations, takeover
from cdktf_prefect_ecs.spec.timings import Timings
from simulation.actors.client import URL
from simulation.aws import SUBNET, Table
from simulation.clock import START
from simulation.ecs import CLUSTER
from simulation.prefect_model.records import Json
from simulation.world import INSTALLATION, OUTAGE_SECONDS, POOL, World

OWNER, TIMINGS = "simulation", Timings()
COMMAND = ["python3", "-I", "-c", f'import os;exec(os.environ["{CLAIM_VARIABLE}"])']


def deploy(world: World, table: Table) -> None:
    store, schedule = Store(table, INSTALLATION), world.schedule  # type: ignore[arg-type]
    limit, description = schedule.pool_limit, str(Description("", OWNER))
    pool = {"name": POOL, "type": "ecs", "description": description, "base_job_template": {}}
    id = world.set_up("/work_pools/", pool | {"concurrency_limit": limit})
    memory = {"id": id, "since": START - 1, "limit": limit, "ceiling": limit, "written": [limit]}
    store.save(Record(key_of("pool", POOL), _pool(limit, schedule.retry_limit, schedule.rerun_interrupted), memory))
    resumes: list[Json] = []
    for request in _automations(schedule.retry_limit):
        subject = request["subject"]
        body = {name: subject["automation"][name] for name in ("name", "trigger", "actions", "enabled")}
        id = world.set_up("/automations/", body | ({"actions": list(resumes)} if subject["resumes"] else {}))
        resumes.append({"type": "resume-automation", "source": "selected", "automation_id": id})
        store.save(Record(key_of("automation", subject["name"]), request, {"id": id}))
    # The controller has just swept.
    store.save_progress(POOL, SweepProgress(swept_at=START))
    swept = {"event": SWEPT, "occurred": world.clock.stamp(), "resource": controller_resource(INSTALLATION)}
    world.server.answer("set-up", "POST", "/events", [swept])


@cache
def _pool(limit: int, retry_limit: int, rerun_interrupted: bool) -> Json:
    watch = Watch(
        cluster_arn=CLUSTER,
        subnet_ids=(SUBNET,),
        log_group="flows",
        task_cpu=1024,
        provider_weights={"FARGATE": 1},
        retries=Retries(limit=retry_limit, rerun_interrupted=rerun_interrupted, outage_seconds=OUTAGE_SECONDS),
        timings=TIMINGS,
    )
    return _request(DesiredPool(name=POOL, description="", limit=limit, job_template={}, watch=watch))


@cache
def _automations(retry_limit: int) -> list[Json]:
    """The standby's, and last the one that switches them on."""
    ladder = submission_automations(INSTALLATION, {POOL: retry_limit}, delay_seconds=TIMINGS.retry_delay_seconds)
    standby = [DesiredAutomation(name=each.name, automation=each) for each in ladder.values()]
    switch = takeover(INSTALLATION, seconds=TIMINGS.takeover_seconds)
    names = tuple(each.name for each in standby)
    return list(map(_request, [*standby, DesiredAutomation(name=switch.name, automation=switch, resumes=names)]))


def _request(subject: DesiredPool | DesiredAutomation) -> Json:
    return asdict(Request(subject=subject, connection=Connection(url=URL)))
