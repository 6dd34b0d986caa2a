"""Terraform creates in dependency order and destroys in reverse. Emulators forgive a wrong order; AWS does not."""

import json
import subprocess

import pytest

from cdktf_prefect_ecs import Ec2, Pool
from sandbox.project import toolchain_environment
from tests.synth import stacks

POOL = "etl_pool-cpu-heavy"
PROVIDERS = "aws_ecs_cluster_capacity_providers.etl_cluster_providers"
ATTACHMENT = f"aws_lambda_invocation.{POOL}_hosts_attachment"


def of_type(configuration, *types, named=""):
    found = {f"{type}.{name}" for type in types for name in configuration.all(type) if named in name}
    assert found
    return found


def routes(configuration):
    kinds = ("aws_route", "aws_route_table_association", "aws_vpc_endpoint", "aws_vpc_security_group_ingress_rule")
    return of_type(configuration, *kinds)


def test_worker_comes_after_its_queue_pool_image_routes_and_policies(production):
    needed = routes(production) | {
        "aws_cloudwatch_event_target.etl_events_target",
        "aws_cloudwatch_log_group.etl_worker-logs_group",
        "aws_ecr_pull_through_cache_rule.etl_cache_docker-hub-rule",
        "aws_lambda_invocation.etl_worker-image_warm",
        f"aws_lambda_invocation.{POOL}_prefect",
    }
    needed |= of_type(production, "aws_iam_role_policy", "aws_vpc_security_group_egress_rule", named=POOL)
    assert needed <= production.comes_after(f"aws_ecs_service.{POOL}_worker_service")


def test_calls_that_conflict_in_aws_are_made_one_at_a_time(production):
    for types in (
        ("aws_ecr_repository_creation_template", "aws_ecr_pull_through_cache_rule"),
        ("aws_lambda_permission", "aws_lambda_function_event_invoke_config"),
    ):
        # Calls for two functions do not conflict.
        found = {each for each in of_type(production, *types) if "_archive_" not in each}
        assert sorted(len(found & production.comes_after(each)) for each in found) == list(range(len(found)))


def test_pool_comes_after_its_provider_is_attached_and_its_image_is_warm(production):
    needed = {
        "aws_ecs_cluster_capacity_providers.etl_cluster_providers",
        "aws_lambda_invocation.etl_image-cpu-heavy_warm",
    }
    assert needed <= production.comes_after(f"aws_lambda_invocation.{POOL}_prefect")


def test_refused_destroy_leaves_all_of_a_pool_standing(production):
    kept = production.comes_after(f"aws_lambda_invocation.{POOL}_gate")
    everything = {f"{type}.{name}" for type, named in production.json["resource"].items() for name in named}
    at_risk = {address for address in everything - kept if "standard" not in address}
    assert at_risk == {
        f"aws_lambda_invocation.{POOL}_gate",
        f"terraform_data.{POOL}_figures",
        "aws_lambda_invocation.etl_stranded_check",
        "aws_lambda_invocation.etl_logs-guard",
        "terraform_data.prefect-ecs-everything",
    }


def test_limits_and_automations_outlast_the_drain(private):
    objects = of_type(private, "aws_lambda_invocation", named="etl_limit") | of_type(
        private, "aws_lambda_invocation", named="etl_automation"
    )
    assert objects <= private.comes_after("aws_lambda_invocation.etl_pool-spot_gate")


def test_hosts_go_before_their_routes_policy_and_cluster(production):
    needed = routes(production) | {"aws_ecs_cluster.etl_cluster", f"aws_iam_role_policy.{POOL}_hosts_role_policy"}
    assert needed <= production.comes_after(f"aws_autoscaling_group.{POOL}_hosts_group")


def test_provider_without_a_controller_is_detached_before_it_is_deleted(synthesized):
    alone = synthesized(stacks.parts_alone)
    assert alone.one("aws_ecs_capacity_provider", "hosts_provider")["lifecycle"] == {"create_before_destroy": True}
    attached = alone.comes_after("aws_ecs_cluster_capacity_providers.cluster_providers")
    assert "aws_ecs_capacity_provider.hosts_provider" in attached


@pytest.mark.parametrize("user", [PROVIDERS, f"aws_ecs_capacity_provider.{POOL}_hosts_provider"])
def test_ecs_can_assume_its_role_before_anything_needs_it(production, user):
    assert production.subject("etl_cluster_service-role")["kind"] == "cluster"
    assert "aws_lambda_invocation.etl_cluster_service-role" in production.comes_after(user)


def test_new_group_is_empty_until_its_provider_is_attached(production):
    group = production.one("aws_autoscaling_group", f"{POOL}_hosts_group")
    assert group["min_size"] == f"${{length(data.aws_autoscaling_groups.{POOL}_hosts_existing.names) > 0 ? 1 : 0}}"
    tags = {tag["key"]: tag["value"] for tag in group["tag"]}
    named, tagged = production.json["data"]["aws_autoscaling_groups"][f"{POOL}_hosts_existing"]["filter"]
    assert named == {"name": "tag:Name", "values": [tags["Name"]]}
    assert set(tagged["values"]) <= set(tags)

    assert production.subject(f"{POOL}_hosts_attachment")["min_instances"] == 1
    assert PROVIDERS in production.comes_after(ATTACHMENT)
    assert ATTACHMENT in production.comes_after(f"aws_lambda_invocation.{POOL}_prefect")


def test_no_deploy_waits_for_a_launch(production):
    assert production.one("aws_autoscaling_group", f"{POOL}_hosts_group")["wait_for_capacity_timeout"] == "0"


class Rehearsal:
    """Terraform applies a stack's graph, with a `terraform_data` in place of each resource."""

    def __init__(self, folder):
        self._run = {"cwd": folder, "env": toolchain_environment(folder), "text": True}
        self._folder = folder

    def apply(self, configuration):
        """The steps in their order, each as ("apply_start" or "apply_complete", address)."""
        blocks = {
            f"{type}.{name}": body
            for type, named in configuration.json["resource"].items()
            for name, body in named.items()
        }
        stand_ins = {
            address.replace(".", "--"): {
                # A resource changes when what it names does.
                "input": sorted(configuration.names(address) & set(blocks)),
                "depends_on": [
                    f"terraform_data.{each.replace('.', '--')}"
                    for each in configuration.comes_after(address) & set(blocks)
                ],
                "lifecycle": {"create_before_destroy": body.get("lifecycle", {}).get("create_before_destroy", False)},
            }
            for address, body in blocks.items()
        }
        (self._folder / "main.tf.json").write_text(json.dumps({"resource": {"terraform_data": stand_ins}}))
        printed = subprocess.check_output(["terraform", "apply", "-auto-approve", "-json"], **self._run)
        return [
            (line["type"], line["hook"]["resource"]["resource_name"].replace("--", "."))
            for line in map(json.loads, printed.splitlines())
            if line["type"] in ("apply_start", "apply_complete")
        ]

    def created_before_destroyed(self):
        resources = json.loads((self._folder / "terraform.tfstate").read_text())["resources"]
        return [each["name"] for each in resources if each["instances"][0].get("create_before_destroy")]


@pytest.mark.toolchain
def test_nothing_must_exist_twice_and_a_removed_pools_provider_is_detached_first(synthesized, tmp_path):
    def with_pools(*pools):
        return synthesized(lambda app: stacks.platform(stacks.new_stack(app), pools=[Pool("standard"), *pools]))

    rehearsal = Rehearsal(tmp_path)
    rehearsal.apply(both := with_pools(Pool("cpu-heavy", capacity=Ec2("m6i.xlarge"))))
    assert rehearsal.created_before_destroyed() == []

    call = both.one("aws_lambda_invocation", f"{POOL}_hosts_attachment")
    assert (call["lifecycle_scope"], list(call["triggers"])) == ("CRUD", ["provider"])
    steps = rehearsal.apply(with_pools())
    for first, second in (
        (f"aws_lambda_invocation.{POOL}_gate", ATTACHMENT),
        (ATTACHMENT, f"aws_ecs_capacity_provider.{POOL}_hosts_provider"),
        (ATTACHMENT, PROVIDERS),
        (f"aws_autoscaling_group.{POOL}_hosts_group", "aws_vpc_endpoint.etl_network_endpoint-ecs-agent"),
    ):
        assert steps.index(("apply_complete", first)) < steps.index(("apply_start", second))


def test_private_controller_goes_before_its_policy_routes_and_logs(private):
    needed = of_type(private, "aws_vpc_endpoint") | of_type(
        private,
        "aws_iam_role_policy",
        "aws_cloudwatch_log_group",
        "aws_vpc_security_group_egress_rule",
        named="controller",
    )
    assert needed <= private.comes_after("aws_lambda_function.etl_controller_function")


@pytest.mark.parametrize(
    "user", [f"aws_ecs_task_definition.{POOL}_worker_definition", f"aws_lambda_invocation.{POOL}_prefect"]
)
def test_new_secret_is_checked_before_anything_uses_it(production, user):
    assert "aws_lambda_invocation.etl_controller_connection" in production.comes_after(user)


def test_cache_rule_comes_after_its_login_and_template(production):
    assert {
        "aws_secretsmanager_secret_version.etl_cache_docker-hub-login_value",
        "aws_ecr_repository_creation_template.etl_cache_docker-hub-template",
    } <= production.comes_after("aws_ecr_pull_through_cache_rule.etl_cache_docker-hub-rule")
