import json

import pytest

from tests.synth import stacks

TASK_EVENT = "ECS Task State Change"


@pytest.mark.parametrize("build", [stacks.production, stacks.two_on_one_cluster])
def test_no_task_event_goes_straight_to_a_log_group(synthesized, build):
    made = synthesized(build)
    rules = {
        made.one("aws_cloudwatch_event_rule", target["rule"].split(".")[1])["event_pattern"]
        for target in made.all("aws_cloudwatch_event_target").values()
        if "aws_cloudwatch_log_group" in target["arn"]
    }
    assert rules
    for pattern in map(json.loads, rules):
        assert not [kind for kind in pattern["$or"] if TASK_EVENT in kind["detail-type"]]


def test_deployed_rule_gives_up_task_events_only_once_the_function_can_write_them(production):
    needed = {
        "aws_cloudwatch_event_target.etl_archive_tasks_target",
        "aws_lambda_permission.etl_archive_tasks_permission",
        "aws_iam_role_policy.etl_archive_tasks_role_policy",
    }
    assert needed <= production.comes_after("aws_cloudwatch_event_rule.etl_archive_rule")
    assert TASK_EVENT in production.one("aws_cloudwatch_event_rule", "etl_archive_tasks_rule")["event_pattern"]


def test_function_shares_neither_the_controllers_layer_nor_its_network(private):
    assert not {"layers", "vpc_config"} & set(private.one("aws_lambda_function", "etl_archive_tasks_function"))
