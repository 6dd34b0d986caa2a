"""The Lambda that writes task stops to the event archive."""

import json
import subprocess
import sys
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import ANY, Stubber

from cdktf_prefect_ecs.clients.tasks import Task
from cdktf_prefect_ecs.contract.admission import FALLBACK_VARIABLE
from cdktf_prefect_ecs.contract.job_template import CLAIM_COMMAND, CLAIM_VARIABLE
from cdktf_prefect_ecs.controller import archive
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.failures.facts import Facts
from cdktf_prefect_ecs.orchestration.package import function_code
from cdktf_prefect_ecs.usage.tasks import TaskUse

SECRET = "hunter2"
STREAM = {"logGroupName": "archive", "logStreamName": "tasks/2026/03/01"}


def stop(command=(*CLAIM_COMMAND, "load", f"--password={SECRET}")):
    ours = {f"PREFECT__{name}": name.lower() for name in ("FLOW_RUN_ID", "DEPLOYMENT_ID", "DEPLOYMENT_NAME")}
    variables = ours | {"PREFECT__FLOW_NAME": "löad", FALLBACK_VARIABLE: "1", "X": SECRET, "PREFECT_API_KEY": SECRET}
    environment = [{"name": name, "value": value} for name, value in variables.items()]
    containers = [
        {"name": "prefect", "cpu": 512, "memory": 1024, "command": list(command), "environment": environment},
        {"name": "sidecar", "command": [SECRET], "environment": [{"name": "Y", "value": SECRET}], "new": SECRET},
    ]
    detail = {
        "taskArn": "arn:aws:ecs:eu-west-1:111122223333:task/etl/1",
        "taskDefinitionArn": "arn:aws:ecs:eu-west-1:111122223333:task-definition/prefect_pool_id:1",
        "lastStatus": "STOPPED",
        "createdAt": "2026-03-01T23:00:00.000Z",
        "stoppedAt": "2026-03-01T23:59:59.000Z",
        "overrides": {"cpu": "512", "memory": "1024", "containerOverrides": containers},
    }
    return {"id": "e", "detail-type": "ECS Task State Change", "time": "2026-03-01T23:59:59Z", "detail": detail}


@pytest.fixture
def logs(monkeypatch):
    client = boto3.client("logs", region_name="eu-west-1", aws_access_key_id="none", aws_secret_access_key="none")
    monkeypatch.setattr(archive, "_clients", lambda: SimpleNamespace(logs=client))
    monkeypatch.setenv("ARCHIVE_LOG_GROUP", "archive")
    with Stubber(client) as stub:
        yield stub
        stub.assert_no_pending_responses()


@pytest.mark.parametrize(
    "command", [(*CLAIM_COMMAND, "load", SECRET), ("load", SECRET), ("sh", "-c", f"{CLAIM_VARIABLE} {SECRET}"), ()]
)
def test_readers_learn_from_the_kept_event_all_that_they_do_from_the_whole_one(command):
    def read(event):
        task = Task(event["detail"])
        told = (task.run_id, task.size, task.is_on_fallback, task.takes_claim)
        return *told, TaskUse.of(task, "pool"), Facts.of_task(task.described)

    kept = archive.without_secrets(stop(command))
    assert SECRET not in json.dumps(kept)
    assert read(kept) == read(stop(command))


@pytest.mark.parametrize("overrides", [{}, {"overrides": {}}, {"overrides": {"containerOverrides": [{"name": "a"}]}}])
def test_event_with_nothing_to_remove_is_kept_whole(overrides):
    event = stop() | {"detail": {"lastStatus": "STOPPED", **overrides}}
    assert archive.without_secrets(event) == event


def test_line_has_the_events_own_time(logs):
    message = json.dumps(archive.without_secrets(stop()), ensure_ascii=False, separators=(",", ":"))
    logs.add_response("put_log_events", {}, STREAM | {"logEvents": [{"timestamp": 1772409599000, "message": message}]})
    archive.handle(stop(), None)


@pytest.mark.parametrize("another_was_first", [False, True])
def test_first_stop_of_a_day_creates_its_stream(logs, another_was_first):
    logs.add_client_error("put_log_events", "ResourceNotFoundException")
    if another_was_first:
        logs.add_client_error("create_log_stream", "ResourceAlreadyExistsException")
    else:
        logs.add_response("create_log_stream", {}, STREAM)
    logs.add_response("put_log_events", {}, STREAM | {"logEvents": ANY})
    archive.handle(stop(), None)


def test_event_that_logs_drops_fails_the_call(logs):
    logs.add_response("put_log_events", {"rejectedLogEventsInfo": {"tooNewLogEventStartIndex": 0}})
    with pytest.raises(OperationError, match="did not take the event e "):
        archive.handle(stop(), None)


def test_function_needs_no_layer():
    absent = "import sys; sys.modules.update(dict.fromkeys(['prefect', 'pydantic', 'httpx', 'tenacity', 'typeguard']))"
    code = f"{absent}; sys.path.insert(0, sys.argv[1]); import cdktf_prefect_ecs.controller.archive as a; print(a)"
    assert "code.zip" in subprocess.check_output([sys.executable, "-c", code, function_code().path], text=True)
