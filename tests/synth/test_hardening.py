import base64
import json

import pytest

from cdktf_prefect_ecs import ConfigurationError, Pool
from tests.synth import stacks


def every_statement(configuration):
    policies = configuration.all("aws_iam_role_policy").values()
    return [statement for policy in policies for statement in json.loads(policy["policy"])["Statement"]]


def granted(statements, action):
    return [resource for statement in statements if action in statement["Action"] for resource in statement["Resource"]]


def test_no_role_is_granted_a_wildcard_action(production):
    assert not [action for each in every_statement(production) for action in each["Action"] if "*" in action]


def test_worker_passes_only_its_own_pools_roles(production):
    assert granted(production.statements("etl_pool-standard_worker_role"), "iam:PassRole") == [
        "${aws_iam_role.etl_pool-standard_execution-role.arn}",
        "${aws_iam_role.etl_pool-standard_task-role.arn}",
    ]


def test_flows_start_with_no_permissions_and_no_role_reads_the_registry_login(production):
    assert not [name for name in production.all("aws_iam_role_policy") if "task-role" in name]
    readable = set(granted(every_statement(production), "secretsmanager:GetSecretValue"))
    assert readable == {"${aws_secretsmanager_secret.etl_controller_secret.arn}"}


@pytest.mark.parametrize("action", ["logs:PutLogEvents", "logs:GetLogEvents"])
def test_whoever_uses_a_log_group_may_use_its_key(production, action):
    policies = [json.loads(each["policy"])["Statement"] for each in production.all("aws_iam_role_policy").values()]
    users = [statements for statements in policies if granted(statements, action)]
    assert users
    assert all("${aws_kms_key.prefect-ecs-log-key.arn}" in granted(statements, "kms:Decrypt") for statements in users)


def test_pools_whose_roles_would_share_a_name_are_refused(stack):
    with pytest.raises(ConfigurationError, match="data-etl-gpu-worker-execution"):
        stacks.platform(stack, pools=[Pool("gpu"), Pool("gpu-worker")])


def test_users_key_decrypts_only_through_secrets_manager(private):
    (decrypt,) = [
        each for each in private.statements("etl_pool-spot_execution-role") if each["Action"] == ["kms:Decrypt"]
    ]
    assert decrypt["Resource"] == [stacks.KEY_ARN]
    assert decrypt["Condition"]["StringEquals"]["kms:ViaService"].startswith("secretsmanager.")


@pytest.mark.parametrize("role", ["etl_pool-cpu-heavy_execution-role", "etl_pool-cpu-heavy_hosts_role"])
@pytest.mark.parametrize("action", ["ecr:BatchImportUpstreamImage", "ecr:CreateRepository"])
def test_first_pulls_are_allowed_under_the_cache_prefixes_only(production, role, action):
    repositories = {arn.partition(":repository/")[2] for arn in granted(production.statements(role), action)}
    assert repositories == {f"production-etl/{name}/*" for name in ("docker-hub", "quay", "ecr-public")}


def test_every_log_group_is_encrypted_and_expires_and_no_role_creates_one(production):
    groups = production.all("aws_cloudwatch_log_group").values()
    assert len(groups) == 7
    assert all(group["kms_key_id"] and group["retention_in_days"] == 365 for group in groups)
    assert granted(every_statement(production), "logs:CreateLogGroup") == []


def test_no_lifecycle_rule_expires_an_image(production):
    assert production.all("aws_ecr_lifecycle_policy") == {}
    templates = production.all("aws_ecr_repository_creation_template").values()
    assert [each.get("lifecycle_policy") for each in templates] == [None] * 3


def test_hosts_are_locked_down_and_left_to_ecs(production):
    (template,) = production.all("aws_launch_template").values()
    assert template["metadata_options"]["http_tokens"] == "required"
    assert template["block_device_mappings"][0]["ebs"]["encrypted"] == "true"
    settings = base64.b64decode(template["user_data"]).decode().splitlines()
    assert {"ECS_CLUSTER=production-etl", "ECS_AWSVPC_BLOCK_IMDS=true", "ECS_DISABLE_PRIVILEGED=true"} <= set(settings)
    (group,) = production.all("aws_autoscaling_group").values()
    assert "desired_capacity" not in group
    assert {"key": "AmazonECSManaged", "value": "true", "propagate_at_launch": True} in group["tag"]


def test_arm_hosts_get_the_arm_image(synthesized):
    (ami,) = synthesized(stacks.parts_alone).json["data"]["aws_ssm_parameter"].values()
    assert ami["name"].endswith("/amazon-linux-2023/arm64/recommended/image_id")


def test_worker_rolls_back_and_never_creates_its_pool(production):
    service = production.one("aws_ecs_service", "etl_pool-standard_worker_service")
    assert (service["launch_type"], service["wait_for_steady_state"]) == ("FARGATE", True)
    assert service["deployment_circuit_breaker"] == {"enable": True, "rollback": True}
    definition = production.one("aws_ecs_task_definition", "etl_pool-standard_worker_definition")
    (container,) = json.loads(definition["container_definitions"])
    assert "--no-create-pool-if-not-found" in container["command"]
    assert container["healthCheck"]["command"][0] == "CMD"


def test_worker_is_declared_as_ecs_stores_it_so_that_no_plan_replaces_it(production):
    for definition in production.all("aws_ecs_task_definition").values():
        (container,) = json.loads(definition["container_definitions"])
        assert container["linuxParameters"] == {"capabilities": {"add": [], "drop": ["ALL"]}}


def test_secret_values_travel_only_from_ephemeral_variables_to_write_only_arguments(production):
    variables = production.json["variable"]
    assert {name: (each["ephemeral"], each["sensitive"]) for name, each in variables.items()} == {
        "docker_hub": (True, True),
        "prefect_auth": (True, True),
    }
    users = [
        argument
        for named in production.json["resource"].values()
        for body in named.values()
        for argument, value in body.items()
        if "var." in json.dumps(value) and argument != "depends_on"
    ]
    assert users == ["secret_string_wo"] * 2


def test_no_difference_is_ignored_and_nothing_runs_locally(production):
    assert "ignore_changes" not in production.text
    assert "provisioner" not in production.text
