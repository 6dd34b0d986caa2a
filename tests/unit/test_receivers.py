"""Whether the urgent alarms reach anyone, with SNS's answers stubbed: the sandbox confirms every subscription."""

from datetime import UTC, datetime
from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import ClientError
from botocore.stub import Stubber

from cdktf_prefect_ecs.clients.aws import Clients
from cdktf_prefect_ecs.doctor.alerts import receivers
from cdktf_prefect_ecs.status.from_aws import firing_server_alarms

TOPIC = "arn:aws:sns:eu-west-1:111122223333:etl-urgent"
RELAY = "arn:aws:lambda:eu-west-1:111122223333:function:etl-alarm-relay"
SILENT, API_DOWN = "etl-controller-silent", "prefect-server-api-down"


@pytest.fixture
def account():
    aws = Clients(boto3.Session("dummy", "dummy", region_name="eu-west-1"))
    with Stubber(aws.cloudwatch) as cloudwatch, Stubber(aws.sns) as sns:
        yield SimpleNamespace(aws=aws, cloudwatch=cloudwatch, sns=sns)
        sns.assert_no_pending_responses()


def subscription(arn, protocol="email", endpoint="me@example.com"):
    return {"SubscriptionArn": arn, "Protocol": protocol, "Endpoint": endpoint}


def checked(account, alarms, *pages, server=None, enabled=True):
    found = [{"AlarmName": name, "AlarmActions": each, "ActionsEnabled": enabled} for name, each in alarms.items()]
    asked = {"AlarmNames": [SILENT, API_DOWN] if server else [SILENT]}
    account.cloudwatch.add_response("describe_alarms", {"MetricAlarms": found}, asked)
    for page in pages:
        account.sns.add_response("list_subscriptions_by_topic", page)
    access = SimpleNamespace(aws=lambda *_: account.aws)
    return list(receivers(SimpleNamespace(name="etl", access=access, server=server and SimpleNamespace(name=server))))


@pytest.mark.parametrize(
    ("subscriptions", "fix"),
    [
        ([], "Alerts(urgent_emails="),
        ([subscription("Deleted")], "Alerts(urgent_emails="),
        ([subscription("PendingConfirmation")], "the mail that AWS sent to me@example.com"),
        ([subscription("PendingConfirmation", "https", "https://example.com/hunter2")], "subscribe to the topic"),
    ],
)
def test_a_topic_without_a_confirmed_subscriber_is_a_fault(account, subscriptions, fix):
    found = checked(account, {SILENT: [TOPIC]}, {"Subscriptions": subscriptions})[0]
    assert (found.status, found.rule.id, TOPIC in found.message) == ("fault", "alerts.no-receiver", True)
    assert (fix in found.fix, "hunter2" in found.fix) == (True, False)


def test_one_confirmed_subscriber_on_any_page_is_enough(account):
    first = {"Subscriptions": [subscription("PendingConfirmation")], "NextToken": "more"}
    results = checked(account, {SILENT: [TOPIC]}, first, {"Subscriptions": [subscription(f"{TOPIC}:1")]})
    assert [each.status for each in results] == ["ok"]


def test_the_relay_is_a_receiver_unless_the_actions_are_off(account):
    assert checked(account, {SILENT: [TOPIC, RELAY]})[0].status == "ok"
    assert "their actions are off" in checked(account, {SILENT: [TOPIC, RELAY]}, enabled=False)[0].message


def test_the_server_s_alarms_need_a_receiver_too(account):
    alarms = {SILENT: [RELAY], API_DOWN: [TOPIC]}
    found = checked(account, alarms, {"Subscriptions": []}, server="prefect")[0]
    assert (found.status, "alarms of prefect," in found.message) == ("fault", True)


def test_a_deleted_topic_is_a_fault_but_one_that_cannot_be_read_is_not_judged(account):
    for code in ("NotFound", "AuthorizationError"):
        account.sns.add_client_error("list_subscriptions_by_topic", code)
    assert checked(account, {SILENT: [TOPIC]})[0].status == "fault"
    with pytest.raises(ClientError):
        checked(account, {SILENT: [TOPIC]})


def test_a_server_s_firing_alarms_are_told_from_those_of_longer_names(account):
    ours = {"api-down": None, "valkey-memory-1": None}
    theirs = {"b-server-api-down": None, "etl-controller-failing": None, "etl-run-lost": "prefect-server-etl"}
    alarms = [
        {
            "AlarmName": f"prefect-server-{name}",
            "StateUpdatedTimestamp": datetime.now(UTC),
            "Dimensions": [{"Name": "Deployment", "Value": owner}] if owner else [],
        }
        for name, owner in (ours | theirs).items()
    ]
    asked = {"AlarmNamePrefix": "prefect-server-", "StateValue": "ALARM"}
    account.cloudwatch.add_response("describe_alarms", {"MetricAlarms": alarms}, asked)
    assert [each.name for each in firing_server_alarms(account.aws, "prefect")] == [f"prefect-server-{n}" for n in ours]
