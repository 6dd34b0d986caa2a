"""A server's deploy steps, against answers that the sandbox does not give. botocore checks each request."""

import time
from contextlib import ExitStack
from dataclasses import replace

import boto3
import pytest
from botocore.stub import ANY, Stubber

from cdktf_prefect_ecs.clients.aws import Clients
from cdktf_prefect_ecs.clients.servers import find_servers
from cdktf_prefect_ecs.contract.server import DatabaseRoots, GuardedDatabase, Migration, Password, Snapshot
from cdktf_prefect_ecs.controller.server import preparation
from cdktf_prefect_ecs.controller.server.database_roots import bundle_url
from cdktf_prefect_ecs.controller.server.migration import migrate, take_snapshot
from cdktf_prefect_ecs.controller.server.removal import require_unprotected
from cdktf_prefect_ecs.errors import OperationError

MIGRATION = Migration(
    cluster_arn="cluster",
    task_definition_arn="new",
    subnet_ids=["subnet-1"],
    security_group_id="sg-1",
    log_group="log",
    service="api",
)
SNAPSHOT = Snapshot(instance="db", cluster_arn="cluster", service=None, image="prefect:1")


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    clients = Clients(boto3.Session(aws_access_key_id="test", aws_secret_access_key="test", region_name="eu-west-1"))
    with ExitStack() as stubs:
        clients.stub = {name: stubs.enter_context(Stubber(getattr(clients, name))) for name in ("ecs", "logs", "rds")}
        yield clients
        for stub in clients.stub.values():
            stub.assert_no_pending_responses()


def soon():
    return time.time() + 60


def task(status, definition="new", **container):
    described = {"taskArn": "task/1", "taskDefinitionArn": definition, "lastStatus": status, "containers": [container]}
    return {"tasks": [described | {"stoppedReason": "CannotPullContainerError"}]}


def snapshot(status, name="db-before-1"):
    return {"DBSnapshots": [{"DBSnapshotIdentifier": name, "Status": status}]}


def test_migration_that_outlasts_the_function_goes_on_and_the_next_deploy_waits_for_it(aws):
    ecs = aws.stub["ecs"]
    ecs.add_response("describe_services", {"services": []})
    ecs.add_response("list_tasks", {"taskArns": []})
    ecs.add_response("run_task", task("PROVISIONING"))
    ecs.add_response("describe_tasks", task("RUNNING"))
    with pytest.raises(OperationError, match=r"is still running.*Nothing was stopped\. Deploy again"):
        migrate(aws, MIGRATION, deadline=time.time())

    ecs.add_response("describe_services", {"services": []})
    ecs.add_response("list_tasks", {"taskArns": ["task/1"]})
    for answer in (task("RUNNING"), task("RUNNING"), task("STOPPED", exitCode=0)):
        ecs.add_response("describe_tasks", answer)
    assert migrate(aws, MIGRATION, deadline=soon()) == "migrated"


def test_migration_of_another_image_does_not_count_and_a_task_that_never_started_fails(aws):
    ecs = aws.stub["ecs"]
    ecs.add_response("describe_services", {"services": []})
    ecs.add_response("list_tasks", {"taskArns": ["task/0"]})
    ecs.add_response("describe_tasks", task("RUNNING", "old"))
    ecs.add_response("run_task", task("PROVISIONING"))
    ecs.add_response("describe_tasks", {"tasks": [], "failures": [{"reason": "MISSING"}]})
    ecs.add_response("describe_tasks", task("STOPPED"))
    aws.stub["logs"].add_client_error("get_log_events", "ResourceNotFoundException")
    with pytest.raises(OperationError, match="It said:\nCannotPullContainerError"):
        migrate(aws, MIGRATION, deadline=soon())


def expect_migration(ecs, environment):
    ecs.add_response("list_tasks", {"taskArns": []})
    request = dict.fromkeys(("cluster", "taskDefinition", "launchType", "startedBy", "networkConfiguration"), ANY)
    overrides = {"containerOverrides": [{"name": "migration", "environment": environment}]}
    ecs.add_response("run_task", task("PROVISIONING"), request | {"overrides": overrides})
    ecs.add_response("describe_tasks", task("STOPPED", exitCode=0))


@pytest.mark.parametrize(("host", "outcome"), [("old.example.com", "migrated"), ("copy.example.com", "restored")])
def test_database_at_another_address_is_held_before_and_after_the_services_move_to_it(aws, host, outcome):
    ecs, restored = aws.stub["ecs"], [{"name": "DATABASE_RESTORED", "value": "true"}] * (outcome == "restored")
    ecs.add_response(
        "describe_services", {"services": [{"status": "ACTIVE", "deployments": [{"taskDefinition": "old"}]}]}
    )
    for each in ("old.example.com", host):
        container = {"environment": [{"name": "PREFECT_SERVER_DATABASE_HOST", "value": each}]}
        ecs.add_response("describe_task_definition", {"taskDefinition": {"containerDefinitions": [container]}})
    expect_migration(ecs, restored)
    assert migrate(aws, MIGRATION, deadline=soon()) == outcome

    if restored:
        expect_migration(ecs, restored)
    migrate(aws, replace(MIGRATION, after=outcome), deadline=soon())


def test_protected_database_refuses_and_names_the_command(aws):
    step = GuardedDatabase(server="data", instance="db")
    for is_protected in (True, False):
        aws.stub["rds"].add_response("describe_db_instances", {"DBInstances": [{"DeletionProtection": is_protected}]})
    aws.stub["rds"].add_client_error("describe_db_instances", "DBInstanceNotFound")
    with pytest.raises(OperationError, match="prefect-ecs allow-removal data --delete-data"):
        require_unprotected(aws, step)
    assert [require_unprotected(aws, step) for _ in range(2)] == ["allowed", "gone"]


@pytest.mark.parametrize(
    ("host", "ending"),
    [
        ("db.abc123.us-east-2.rds.amazonaws.com", "pki.rds.amazonaws.com/us-east-2/us-east-2-bundle.pem"),
        ("db.example.com", "pki.rds.amazonaws.com/eu-west-1/eu-west-1-bundle.pem"),
    ],
)
def test_roots_are_those_of_the_databases_region(host, ending):
    assert bundle_url(DatabaseRoots(region="eu-west-1", host=host)).endswith(ending)


def test_snapshot_waits_for_a_backup_and_then_for_itself(aws):
    rds = aws.stub["rds"]
    rds.add_response("describe_db_snapshots", snapshot("creating", "someone-elses"))
    rds.add_client_error("create_db_snapshot", "InvalidDBInstanceState")
    rds.add_response("create_db_snapshot", {})
    for status in ("creating", "available"):
        rds.add_response("describe_db_snapshots", snapshot(status))
    assert take_snapshot(aws, SNAPSHOT, deadline=soon()).startswith("db-before-2")


def test_snapshot_that_an_earlier_deploy_began_is_awaited_and_must_succeed(aws):
    for status in ("creating", "failed"):
        aws.stub["rds"].add_response("describe_db_snapshots", snapshot(status))
    with pytest.raises(OperationError, match="db-before-1 is failed, so nothing was migrated"):
        take_snapshot(aws, SNAPSHOT, deadline=soon())


def test_password_is_awaited_until_rds_has_applied_it(aws, monkeypatch):
    monkeypatch.setattr(preparation, "read_secret", lambda *_, **__: "hunter2")
    rds = aws.stub["rds"]
    rds.add_client_error("modify_db_instance", "InvalidDBInstanceState")
    rds.add_response(
        "modify_db_instance", {"DBInstance": {}}, {"DBInstanceIdentifier": "db", "MasterUserPassword": ANY}
    )
    for status, pending in (
        ("available", {"MasterUserPassword": "****"}),
        ("resetting-master-credentials", {}),
        ("available", {}),
    ):
        rds.add_response(
            "describe_db_instances", {"DBInstances": [{"DBInstanceStatus": status, "PendingModifiedValues": pending}]}
        )
    step = Password(kind="database-password", owner="db", secret_arn="arn", secret_version_id="1")
    assert preparation.set_password(aws, step, deadline=soon()) == "set"


def test_someone_elses_task_of_a_like_name_is_no_server(aws):
    ecs = aws.stub["ecs"]
    ecs.add_response("list_task_definition_families", {"families": ["vpn-server-tunnel", "web"]})
    ecs.add_response("describe_clusters", {"clusters": [{"status": "ACTIVE"}]})
    ecs.add_response("describe_task_definition", {"taskDefinition": {"containerDefinitions": [{"name": "vpn"}]}})
    assert find_servers(aws.ecs) == {}
