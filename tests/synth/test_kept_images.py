"""No image expires, in the flow repository or in the cache."""

import pytest

from cdktf_prefect_ecs import Pool
from tests.synth import stacks

OWN = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/team/prefect:1"


def with_no_cached_image(app):
    stacks.platform(stacks.new_stack(app), worker_image=OWN, pools=[Pool("standard", image=OWN)])


@pytest.mark.parametrize(
    ("build", "call"), [(stacks.production, "etl_worker-image_warm"), (with_no_cached_image, "etl_cached-images")]
)
def test_deploy_ends_the_old_expiry_under_every_prefix_once_no_template_sets_it(synthesized, build, call):
    stack = synthesized(build)
    templates = stack.all("aws_ecr_repository_creation_template")
    assert set(stack.subject(call)["cache_prefixes"]) == {each["prefix"] for each in templates.values()}
    earlier = stack.comes_after(f"aws_lambda_invocation.{call}")
    assert {f"aws_ecr_repository_creation_template.{name}" for name in templates} <= earlier
    actions = {action for each in stack.statements("etl_controller_role") for action in each["Action"]}
    assert {"ecr:DeleteLifecyclePolicy", "ecr:DescribeRepositories", "ecr:GetLifecyclePolicy"} <= actions
