"""`prefect-ecs allow-removal --delete-data`, and what the controller's guards make of it."""

import time
from dataclasses import asdict
from types import SimpleNamespace

import boto3
import pytest
import time_machine
from botocore.stub import Stubber
from click.testing import CliRunner

from cdktf_prefect_ecs.cli import allow_removal
from cdktf_prefect_ecs.cli.main import main
from cdktf_prefect_ecs.contract.reading import parse_request
from cdktf_prefect_ecs.contract.requests import GuardedLogs, GuardedResults, Request
from cdktf_prefect_ecs.controller.provision.lifecycle import Lifecycle
from cdktf_prefect_ecs.errors import OperationError

END = "20260101000000000000000001"
GUARDED = [
    GuardedLogs(installation="dev-etl", groups=("/flows",)),
    GuardedResults(name="standard", installation="dev-etl", bucket="results-1"),
]


class Tables:
    exceptions = SimpleNamespace(ResourceNotFoundException=KeyError)

    def __init__(self, *installations):
        self.items = {f"{name}-controller": {} for name in installations}

    def get_item(self, **request):
        return {"Item": self.items[request["TableName"]].get(request["Key"]["key"]["S"], {})}

    def put_item(self, **request):
        self.items[request["TableName"]][request["Item"]["key"]["S"]] = request["Item"]


@pytest.fixture
def aws(monkeypatch):
    rds = boto3.client("rds", region_name="eu-west-1", aws_access_key_id="dummy", aws_secret_access_key="dummy")
    clients = {"dynamodb": Tables("dev-etl", "prod-etl"), "rds": rds, "ecs": None}
    monkeypatch.setattr(boto3, "Session", lambda **_: SimpleNamespace(client=clients.get, region_name="eu-west-1"))
    monkeypatch.setattr(allow_removal, "find_servers", lambda _: {"own-database": None})
    with Stubber(rds) as stubber:
        yield SimpleNamespace(dynamodb=clients["dynamodb"], rds=stubber)
        stubber.assert_no_pending_responses()


def list_databases(aws, times=1):
    instances = [
        {"DBInstanceIdentifier": identifier, "DBName": name, "DBInstanceStatus": "available"}
        for identifier, name in (
            (f"dev-db-{END}", "prefect"),
            (f"prod-db-{END}", "prefect"),
            (f"dev-db-two-db-{END}", "prefect"),
            (f"dev-db-{END[:-1]}2", "sales"),
        )
    ]
    for _ in range(times):
        aws.rds.add_response("describe_db_instances", {"DBInstances": instances})


def allow(*arguments):
    return CliRunner().invoke(main, ["allow-removal", *arguments], catch_exceptions=False)


def ask(aws, action, subject):
    lifecycle = Lifecycle(aws, installation=subject.installation, owner="us", deadline=time.time() + 60)
    return getattr(lifecycle, action)(parse_request(asdict(Request(subject=subject))))


def assert_refused(aws, subject=GUARDED[0]):
    with pytest.raises(OperationError, match="`prefect-ecs allow-removal dev-etl --delete-data`"):
        ask(aws, "delete", subject)


@pytest.mark.parametrize("subject", GUARDED)
def test_only_a_delete_is_refused_and_only_while_it_is_not_allowed(aws, subject):
    assert [ask(aws, action, subject) for action in ("create", "update")] == ["guarded"] * 2
    assert_refused(aws, subject)
    list_databases(aws)
    assert allow("dev-etl", "--delete-data").exit_code == 0
    assert ask(aws, "delete", subject) == "allowed"
    with time_machine.travel(time.time() + 3601):
        assert_refused(aws, subject)


def test_leave_for_another_installation_or_another_loss_does_not_count(aws):
    list_databases(aws)
    assert allow("prod-etl", "--delete-data").exit_code == 0
    assert allow("dev-etl", "--stop-flows", "--without-prefect").exit_code == 0
    assert_refused(aws)


def test_one_command_opens_an_environment_and_no_other_and_one_closes_it(aws):
    for arguments, is_protected in ((["--delete-data"], False), (["--minutes", "0"], True)):
        list_databases(aws, times=2)
        expected = {"DBInstanceIdentifier": f"dev-db-{END}", "DeletionProtection": is_protected}
        aws.rds.add_response("modify_db_instance", {}, expected)
        assert allow("dev-etl", "dev", *arguments).exit_code == 0
    assert_refused(aws)


def test_mistyped_name_allows_nothing(aws):
    list_databases(aws, times=3)
    result = allow("dev-etl", "dev", "dve", "--delete-data")
    assert (result.exit_code, "no installation named 'dve' in eu-west-1, and no server" in result.stderr) == (1, True)
    assert_refused(aws)


def test_server_on_a_database_of_the_users_has_nothing_to_allow(aws):
    list_databases(aws)
    result = allow("own-database", "--delete-data")
    assert (result.exit_code, "nothing to allow" in result.stdout) == (0, True)


@pytest.mark.parametrize(("name", "code"), [("dev-etl", 0), ("dev", 1)])
def test_only_a_server_needs_access_to_rds(aws, name, code):
    aws.rds.add_client_error("describe_db_instances", "AccessDenied")
    assert allow(name, "--delete-data").exit_code == code
