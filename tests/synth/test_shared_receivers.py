"""A receiver that is declared once gets the alarms of both the server and the installation."""

import json
import re
from pathlib import Path

import pytest
from cdktf import App, TerraformStack

from cdktf_prefect_ecs import Alerts, AwsProvider, Network, Notification, Pool, Secret
from tests.synth import stacks

ON_CALL, PLATFORM = Alerts(urgent_emails=["on-call@example.com"]), Alerts(urgent_emails=["platform@example.com"])
PAGER = Notification("pager", pagerduty=Secret.from_variable("pagerduty"), urgent_alarms=True)
NOBODY = Alerts()
TOPIC = "arn:aws:sns:eu-west-1:111122223333:on-call"


@pytest.fixture
def synthesize(tmp_path):
    def run(*installations, of_server=NOBODY, region=None):
        """With a region, the installations have a stack of their own. Returns the resources of all stacks."""
        app = App(outdir=str(tmp_path))
        network = Network(stack := stacks.new_stack(app), "network", nat="single")
        server = stacks.server(stack, network, alerts=of_server, name="prefect")
        if region:
            AwsProvider(stack := TerraformStack(app, "flows"), "aws", region=region)
            network = Network(stack, "network", nat="single")
        for number, arguments in enumerate(installations):
            name = f"etl{number or ''}"
            stacks.platform(
                stack, name, name=name, prefect=server.api, network=network, pools=[Pool(name)], **arguments
            )
        app.synth()
        texts = (
            re.sub(r"_[0-9A-F]{8}\b", "", file.read_text()) for file in Path(tmp_path).glob("stacks/*/cdk.tf.json")
        )
        return {
            (type, name): body
            for text in texts
            for type, named in json.loads(text)["resource"].items()
            for name, body in named.items()
        }

    return run


def actions(resources, alarm, state="alarm_actions"):
    """Each by its last part, or by the resource that it refers to."""
    (found,) = (
        each
        for (type, _), body in resources.items()
        if type == "aws_cloudwatch_metric_alarm"
        for each in body["for_each"].values()
        if each["alarm_name"] == alarm
    )
    return [re.sub(r".*:|\$\{\w+\.|\.arn\}", "", each) for each in found[state]]


@pytest.mark.parametrize("region", [None, "eu-west-1"], ids=["one stack", "two stacks"])
def test_servers_alarms_reach_the_installations_addresses_and_pager(synthesize, region):
    made = synthesize({"alerts": ON_CALL, "notifications": [PAGER]}, region=region)
    assert actions(made, "prefect-server-api-down") == ["prefect_topics_urgent", "etl-alarm-relay", "etl-urgent"]
    assert actions(made, "prefect-server-api-down", "ok_actions") == ["etl-alarm-relay"]
    assert actions(made, "prefect-server-api-errors") == ["prefect_topics_notices", "etl-notices"]
    assert made["aws_sns_topic", "etl_topics_urgent"]["name"] == "etl-urgent"
    assert made["aws_lambda_function", "etl_alarms_relay_function"]["function_name"] == "etl-alarm-relay"
    permission = made["aws_lambda_permission", "etl_alarms_relay_server-permission"]
    assert permission["source_arn"].endswith(":alarm:prefect-server-*")


def test_installation_without_alerts_takes_the_servers(synthesize):
    made = synthesize({}, of_server=ON_CALL)
    assert actions(made, "etl-run-lost") == ["etl_topics_urgent", "prefect_topics_urgent"]
    assert actions(made, "etl-start-failures") == ["etl_topics_notices"]


@pytest.mark.parametrize("alerts", [ON_CALL, Alerts(urgent_topic_arn=TOPIC)], ids=["address", "topic"])
def test_receiver_that_both_declare_is_told_once(synthesize, alerts):
    made = synthesize({"alerts": alerts}, {"alerts": alerts}, of_server=alerts)
    assert len(actions(made, "prefect-server-api-down")) == len(actions(made, "etl-run-lost")) == 1


def test_servers_own_receivers_do_not_get_the_alarms_of_an_installation_that_has_others(synthesize):
    made = synthesize({"alerts": Alerts(urgent_topic_arn=TOPIC)}, of_server=PLATFORM)
    assert actions(made, "etl-run-lost") == ["on-call"]
    assert actions(made, "prefect-server-api-down") == ["prefect_topics_urgent", "on-call"]


def test_no_alarm_names_a_topic_of_another_region(synthesize):
    made = synthesize({"alerts": Alerts(urgent_topic_arn=TOPIC.replace("eu-west", "us-east"))}, region="us-east-1")
    assert actions(made, "prefect-server-api-down") == ["prefect_topics_urgent"]


def test_no_alarm_has_more_actions_than_cloudwatch_allows(synthesize):
    assert len(actions(synthesize(*[{}] * 5), "prefect-server-api-down")) == 5
