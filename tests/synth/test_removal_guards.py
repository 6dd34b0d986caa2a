"""Where the guards stand in Terraform's graph, and what they hold."""

from cdktf import TerraformHclModule, TerraformResource

from cdktf_prefect_ecs import ExistingLogGroup, HouseRules, Pool
from tests.synth import stacks

LOGS, RESULTS = "etl_logs-guard", "etl_pool-kept_results_guard"
POOLS = [Pool("kept", keep_results_days=7), Pool("plain")]


def beside_the_users_own(app):
    stack = stacks.new_stack(app)
    platform = stacks.platform(stack, pools=POOLS)
    stacks.platform(stack, "later", pools=[Pool("other")]).add_dependency(platform)
    old, new = (TerraformResource(stack, id, terraform_resource_type="aws_sqs_queue") for id in ("old", "new"))
    new.depends_on = [each.address for each in platform.resources]
    new.add_move_target("queue")
    old.move_to("queue")
    TerraformHclModule(stack, "theirs", source="team/module/aws")


def test_guards_come_after_all_else_and_nothing_after_them(synthesized):
    stack = synthesized(beside_the_users_own)
    guards = {f"aws_lambda_invocation.{name}" for name in (LOGS, RESULTS, "later_logs-guard")}
    rest = {f"{type}.{name}" for type, named in stack.json["resource"].items() for name in named} - guards
    assert "aws_sqs_queue.new" in rest
    for guard in guards:
        assert rest - stack.comes_after(guard) == set()
    assert [address for address in rest | guards if guards & stack.comes_after(address)] == []
    # Terraform refuses a dependency on the block that a move has left.
    awaited = stack.one("terraform_data", "prefect-ecs-everything")["depends_on"]
    assert set(awaited) - rest == {"module.theirs", "var.docker_hub"}


def test_guards_hold_the_data_and_its_keys(synthesized):
    stack = synthesized(beside_the_users_own)
    logs, results = (stack.one("aws_lambda_invocation", name) for name in (LOGS, RESULTS))
    assert (logs["lifecycle_scope"], results["lifecycle_scope"]) == ("CRUD", "CRUD")
    assert logs["triggers"] == {
        "archive": "${aws_cloudwatch_log_group.etl_archive_logs_group.name}",
        "flows": "${aws_cloudwatch_log_group.etl_flow-logs_group.name}",
        "workers": "${aws_cloudwatch_log_group.etl_worker-logs_group.name}",
        "key": stack.one("aws_cloudwatch_log_group", "etl_flow-logs_group")["kms_key_id"],
    }
    (encryption,) = stack.all("aws_s3_bucket_server_side_encryption_configuration").values()
    key = encryption["rule"][0]["apply_server_side_encryption_by_default"]["kms_master_key_id"]
    assert results["triggers"] == {"bucket": encryption["bucket"], "key": key}


def test_what_terraform_never_deletes_is_not_held(synthesized):
    def build(app):
        stack = stacks.new_stack(app)
        HouseRules(stack, "rules", kms_key_arn=stacks.KEY_ARN)
        stacks.platform(stack, pools=POOLS, logs=ExistingLogGroup(stack, "logs", name="/flows"))

    held = [list(synthesized(build).one("aws_lambda_invocation", name)["triggers"]) for name in (LOGS, RESULTS)]
    assert held == [["archive"], ["bucket"]]
