"""The Lambda that sends urgent alarms on, with stand-ins for Slack, PagerDuty and a webhook."""

import json
import subprocess
import sys
import traceback
from dataclasses import asdict

import pytest

from cdktf_prefect_ecs.clients import notification_secret
from cdktf_prefect_ecs.contract.notifications import DESTINATIONS_VARIABLE, Destination
from cdktf_prefect_ecs.controller.alarm_relay import handle
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.orchestration.package import function_code
from sandbox.processes import free_port
from tests.receivers import PAGERDUTY, PAGERDUTY_EU, SLACK, Receivers, alarm_event

KEY = "hunter2" + "0" * 25
SLACK_PATH = "/services/T0/B0/hunter2"
ALARM = "etl-worker-down"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    certificate = tmp_path_factory.mktemp("tls") / "receivers.pem"
    with Receivers(certificate) as started:
        yield started, certificate


@pytest.fixture
def receivers(server, monkeypatch):
    started, certificate = server
    started.messages.clear()
    started.statuses.clear()
    settings = {"https_proxy": started.url, "http_proxy": "", "no_proxy": "127.0.0.1", "SSL_CERT_FILE": certificate}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    return started


@pytest.fixture
def secrets(receivers, monkeypatch):
    """Each service has one destination, and its secret's ARN is its name."""
    values = {"slack": f"https://{SLACK}{SLACK_PATH}\n", "pagerduty": KEY, "webhook": f"{receivers.url}/hunter2"}
    monkeypatch.setattr(notification_secret, "read_secret", lambda aws, arn, version_id: values[arn])
    send_to(monkeypatch, *(Destination(name=each, service=each, secret_arn=each) for each in values))
    return values


def send_to(monkeypatch, *destinations):
    monkeypatch.setenv(DESTINATIONS_VARIABLE, json.dumps(list(map(asdict, destinations))))


def test_firing_alarm_reaches_each_service_in_its_form(receivers, secrets):
    assert handle(alarm_event(ALARM), None) == ["slack", "pagerduty", "webhook"]
    slack, page, webhook = receivers.messages
    assert (slack.host, slack.path, slack.json["mrkdwn"]) == (SLACK, SLACK_PATH, False)
    assert slack.json["text"] == f"The alarm {ALARM} is firing\nLook at &lt;this&gt; &amp; that.\nThreshold Crossed"
    assert (page.host, page.json["routing_key"], page.json["event_action"]) == (PAGERDUTY, KEY, "trigger")
    assert page.json["payload"]["summary"] == f"{ALARM}: Look at <this> & that."
    assert webhook.json == {
        "subject": f"The alarm {ALARM} is firing",
        "body": "Look at <this> & that.\nThreshold Crossed",
    }


def test_alarm_that_clears_resolves_its_own_incident(receivers, secrets):
    for event in (alarm_event(ALARM), alarm_event("etl-run-waiting"), alarm_event(ALARM, "OK", "ALARM")):
        handle(event, None)
    first, other, last = (each.json for each in receivers.messages if each.host == PAGERDUTY)
    assert last["event_action"] == "resolve"
    assert last["dedup_key"] == first["dedup_key"] != other["dedup_key"]
    assert len(receivers.holding("has cleared")) == 2


def test_new_alarm_that_becomes_ok_tells_nobody(receivers, secrets):
    assert handle(alarm_event(ALARM, "OK", "INSUFFICIENT_DATA"), None) == receivers.messages == []


def test_european_account_and_longest_description(receivers, secrets, monkeypatch):
    send_to(monkeypatch, Destination(name="eu", service="pagerduty", secret_arn="pagerduty", region="eu"))
    handle(alarm_event(ALARM, description="x" * 1024), None)
    assert [each.host for each in receivers.messages] == [PAGERDUTY_EU]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (404, "slack was not told .* HTTP 404"),
        (302, "slack was not told .* HTTP 302"),
        (None, "slack was not told .* is missing or deleted"),
        ("xoxb-hunter2", "slack was not told .* must hold the URL of a Slack incoming webhook"),
    ],
)
def test_one_that_fails_keeps_no_other_from_being_told_and_shows_no_secret(receivers, secrets, capsys, fault, message):
    if isinstance(fault, int):
        receivers.statuses[SLACK_PATH] = fault
    else:
        secrets["slack"] = fault
    with pytest.raises(OperationError, match=message) as raised:
        handle(alarm_event(ALARM), None)
    assert [each.host for each in receivers.messages] == [PAGERDUTY, "127.0.0.1"]
    assert "hunter2" not in "".join(traceback.format_exception(raised.value)) + capsys.readouterr().out


@pytest.mark.parametrize("port", [free_port(), "hunter2"], ids=["closed", "malformed"])
def test_unreachable_webhook_is_named_without_its_url(secrets, port):
    secrets["webhook"] = f"https://127.0.0.1:{port}/hunter2"
    with pytest.raises(OperationError, match=r"webhook was not told .* unreachable") as raised:
        handle(alarm_event(ALARM), None)
    assert "hunter2" not in str(raised.value)


def test_its_package_needs_nothing_from_the_controllers_layer():
    program = f"""
import sys, boto3, botocore.config
sys.path.insert(0, {str(function_code().path)!r})
before = set(sys.modules)
import cdktf_prefect_ecs.controller.alarm_relay as relay
assert ".zip" in relay.__file__
print(*{{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["cdktf_prefect_ecs"]
