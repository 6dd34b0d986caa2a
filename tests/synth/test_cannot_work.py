"""Synth grants what a declaration needs, or refuses it."""

import json
import re
import subprocess

import pytest

from cdktf_prefect_ecs import (
    Automation,
    ConfigurationError,
    Ec2,
    Network,
    Notification,
    Pool,
    PrefectApi,
    Retries,
    Runtime,
    Secret,
    TaskExtension,
    TaskSize,
    WorkerOptions,
)
from cdktf_prefect_ecs.orchestration.server import settings
from sandbox.local import SANDBOX_BIN
from tests import iam
from tests.synth import stacks
from tests.synth.policies import document
from tests.synth.test_server import container

OLD = "prefecthq/prefect-aws:0.7.1-python3.12-prefect3.6.9"
SECRET = "arn:aws:secretsmanager:eu-west-1:000000000000:secret:{}-AbC123"
PRIVATE_LINK = "https://api.private.prefect.cloud/api/accounts/1/workspaces/2"
KEY = Secret.from_variable("key")
ALIASES = """
import json
from prefect.settings.legacy import _get_settings_fields
from prefect.settings.models.root import Settings
print(json.dumps({name: each.accessor for name, each in _get_settings_fields(Settings).items() if name.isupper()}))
"""


def with_sidecar(**fields):
    return Runtime(extension=TaskExtension(sidecars=[{"name": "agent", "image": "quay.io/team/agent:1", **fields}]))


def with_action(type, **fields):
    trigger = {"type": "event", "expect": ["prefect.flow-run.Failed"]}
    return [Automation("mine", trigger=trigger, actions=[{"type": type, **fields}])]


def sidecar_with_secrets(app):
    runtime = with_sidecar(
        secrets=[{"name": "A", "valueFrom": SECRET.format("a") + ":key::"}, {"name": "B", "valueFrom": "/team/b"}],
        logConfiguration={"logDriver": "splunk", "secretOptions": [{"name": "c", "valueFrom": SECRET.format("c")}]},
        repositoryCredentials={"credentialsParameter": SECRET.format("d")},
    )
    stacks.platform(stacks.new_stack(app), pools=[Pool("standard", runtime=runtime)])


def through_private_link(app):
    stacks.platform(stacks.new_stack(app), prefect=PrefectApi(url=PRIVATE_LINK, api_key=KEY, private=True))


def test_execution_role_may_read_a_sidecar_s_secrets_and_pull_guardduty_s_agent(synthesized):
    policy = synthesized(sidecar_with_secrets).one("aws_iam_role_policy", "etl_pool-standard_execution-role_policy")
    resolved = re.sub(r"\$\{aws_[^}]+\}", "arn:aws:s3:::other", policy["policy"])
    needed = [
        *(("secretsmanager:GetSecretValue", SECRET.format(name)) for name in "acd"),
        ("ssm:GetParameters", "arn:aws:ssm:eu-west-1:000000000000:parameter/team/b"),
        ("ecr:BatchGetImage", "arn:aws:ecr:eu-west-1:694911143906:repository/aws-guardduty-agent-fargate"),
    ]
    other = iam.Attempt("role", "secretsmanager:GetSecretValue", SECRET.format("e"))
    attempts = [*(iam.Attempt("role", *each) for each in needed), other]
    assert iam.not_allowed({"role": [document(resolved)]}, attempts) == [other]


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda _: with_sidecar(secrets={"A": "arn"}), "names a secret in a form that ECS refuses"),
        (lambda _: with_sidecar(secrets=[{"name": "A", "valueFrom": SECRET.format("*")}]), "TaskExtension secret"),
        (lambda _: Pool("a", image=OLD), "has Prefect 3.6.9, and it needs 3.7.0"),
        (lambda _: Pool("a", image="prefecthq/prefect:2-latest"), "has Prefect 2, and it needs"),
        (
            lambda _: Pool("a", image="prefecthq/prefect:3.8.0", retries=Retries(rerun_interrupted=True)),
            "reruns interrupted flows.*needs 3.8.1",
        ),
        (lambda _: WorkerOptions(image=OLD), "has Prefect 3.6.9"),
        (lambda stack: stacks.platform(stack, worker_image=OLD), "worker_image.*has Prefect 3.6.9"),
        (lambda stack: stacks.platform(stack, name="sg-data"), "EC2 reserves"),
        (lambda _: Pool("a", capacity=Ec2("m6i.large"), task=TaskSize(cpu=512, memory_mib=128)), "at least 256 MiB"),
        (lambda _: Pool("a", runtime=with_sidecar(memory=1900)), "leaves the flow too little"),
        (lambda _: PrefectApi(url=PRIVATE_LINK, api_key=KEY), "Pass private=True"),
        (lambda _: PrefectApi(url=PRIVATE_LINK, private=True), "needs an API key"),
        (
            lambda stack: stacks.platform(stack, automations=with_action("pause-schedule-for-flow-run")),
            "which a self-hosted server does not have",
        ),
        (
            lambda stack: stacks.platform(
                stack, prefect=PrefectApi(url=stacks.CLOUD_URL, api_key=KEY), automations=with_action("delete-flow-run")
            ),
            "which Prefect Cloud does not have",
        ),
        (lambda _: with_action("send-email-notification", body="Look."), "needs 'emails'"),
    ],
)
def test_it_is_refused(stack, declare, message):
    with pytest.raises(ConfigurationError, match=message):
        declare(stack)


@pytest.mark.parametrize("image", ["prefecthq/prefect:3-latest", "ghcr.io/my-prefect2:1", "ghcr.io/team/flows:2.1"])
def test_tag_that_gives_no_old_version_of_prefect_passes(image):
    assert Pool("a", image=image).image == image


def test_server_without_a_way_out_takes_a_webhook_and_no_slack(stack):
    network = Network(stack, "network", nat="none")
    shared = {"prefect": stacks.server(stack, network).api, "network": network}
    stacks.platform(stack, "one", notifications=[Notification("team", webhook=KEY)], **shared)
    with pytest.raises(ConfigurationError, match=r"sends the notification 'team', but its network .* has no NAT"):
        stacks.platform(stack, "two", notifications=[Notification("team", slack=KEY)], **shared)


def test_worker_is_told_that_a_private_link_is_prefect_cloud(synthesized):
    definition = synthesized(through_private_link).one("aws_ecs_task_definition", "etl_pool-standard_worker_definition")
    (worker,) = json.loads(definition["container_definitions"])
    assert {"name": "PREFECT_CLOUD_API_URL", "value": "https://api.private.prefect.cloud/api"} in worker["environment"]


def test_no_other_name_of_a_setting_that_the_server_gets_is_accepted(synthesized, tmp_path):
    quiet = {"HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
    accessors = json.loads(subprocess.check_output([SANDBOX_BIN / "python", "-c", ALIASES], env=quiet))
    given = container(synthesized(stacks.own_server), "api")["environment"]
    ours = {accessors[name] for name in given if name in accessors}
    others = [name for name, accessor in accessors.items() if accessor in ours and name not in given]
    assert "PREFECT_SQLALCHEMY_POOL_SIZE" in others
    for name in others:
        with pytest.raises(ConfigurationError, match=name):
            settings.require_free_settings({name: "1"})
