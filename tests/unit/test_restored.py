"""What the event archive says of a run that a restored database holds."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock
from uuid import uuid4

import pytest
from prefect.client.schemas.objects import FlowRun

from cdktf_prefect_ecs import claim
from cdktf_prefect_ecs.clients.tasks import Task
from cdktf_prefect_ecs.contract import states
from cdktf_prefect_ecs.diagnosis.restored import Archive, HeldRun, judge, read_archive
from cdktf_prefect_ecs.server_tasks import __file__ as programs

SNAPSHOT, HOUR = datetime(2031, 1, 15, tzinfo=UTC), timedelta(hours=1)
RUN = FlowRun(flow_id=uuid4(), deployment_id=uuid4(), expected_start_time=SNAPSHOT + HOUR)
KNOWN, LOST = str(uuid4()), str(uuid4())


def task(run_id=RUN.id, *, hours=1, status="STOPPED", deployment=RUN.deployment_id):
    given = {"PREFECT__FLOW_RUN_ID": run_id, "PREFECT__DEPLOYMENT_ID": deployment}
    environment = [{"name": name, "value": str(value)} for name, value in given.items()]
    times = dict.fromkeys(("createdAt", "startedAt", "stoppedAt"), (SNAPSHOT + hours * HOUR).isoformat())
    overrides = {"containerOverrides": [{"environment": environment}]}
    return Task(
        {"taskArn": "task/c/1", "lastStatus": status, "containers": [{"exitCode": 0}], "overrides": overrides, **times}
    )


@pytest.mark.parametrize(
    ("tasks", "had_begun", "archive_hours", "kind"),
    [
        pytest.param([task()], False, -9, "ran", id="seen"),
        pytest.param([task()], True, 1, "ran", id="seen by a young archive"),
        pytest.param([], False, -9, "did not run", id="unseen"),
        pytest.param([task(hours=-1)], False, -9, "did not run", id="an earlier attempt"),
        pytest.param([task(KNOWN)], False, -9, "did not run", id="another run of its deployment"),
        pytest.param([task(LOST, deployment=uuid4())], False, -9, "did not run", id="another deployment"),
        pytest.param([task(LOST)], False, -9, "unknown", id="its deployment ran under a lost id"),
        pytest.param([task(status="RUNNING")], True, -9, "unknown", id="still running"),
        pytest.param([task(hours=-1)], True, -9, "unknown", id="crashed before the snapshot"),
        pytest.param([], False, 2, "unknown", id="the archive is too young"),
    ],
)
def test_only_a_run_that_nothing_speaks_against_did_not_run(tasks, had_begun, archive_hours, kind):
    held, archive = (
        HeldRun(run=RUN, since=SNAPSHOT, had_begun=had_begun),
        Archive(starts=SNAPSHOT + archive_hours * HOUR, tasks=tasks),
    )
    assert judge(held, archive, known_run_ids={str(RUN.id), KNOWN}).kind == kind


def test_on_a_shared_cluster_the_installations_own_archive_is_read():
    own, aws = "/aws/events/guest-archive/owner", Mock()
    kept = {own: [task()], "/aws/events/owner-archive": []}

    def pages(*, logGroupName=None, **_):  # noqa: N803
        events = ({"detail-type": "ECS Task State Change", "detail": each.described} for each in kept[logGroupName])
        return [{"events": [{"message": json.dumps(event)} for event in events]}]

    aws.ecs.get_paginator.return_value.paginate.return_value = []
    aws.logs.describe_log_groups.return_value = {"logGroups": [{"logGroupName": own, "creationTime": 0}]}
    aws.logs.get_paginator.return_value.paginate = pages
    archive = read_archive(aws, "guest", "arn:aws:ecs:eu-west-1:1:cluster/owner", SNAPSHOT)
    assert judge(HeldRun(run=RUN, since=SNAPSHOT, had_begun=False), archive, known_run_ids=set()).kind == "ran"


def test_migration_task_uses_the_controllers_names():
    source = Path(programs).with_name("migrate.py").read_text(encoding="utf-8")
    assert all(
        name in source for name in (*claim.HOLDS, states.UNATTENDED, states.AWAITING_REVIEW, claim.SLOT_LOST[:32])
    )
