"""The guards and the clean-up of `make test-aws`, with stand-ins for its commands and for AWS."""

import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber
from click.testing import CliRunner

from scripts.real_aws import __main__ as script
from scripts.real_aws import leftovers
from scripts.real_aws.leftovers import Leftover
from scripts.real_aws.trial import ROOT

ACCOUNT = "111122223333"
SETTINGS = {
    "AWS_REGION": "eu-west-1",
    "PREFECT_API_URL": "https://prefect.example.com/api",
    "TF_VAR_prefect_auth": "admin:dummy",
    "TF_VAR_docker_hub": "team:dummy",
}
DEPLOY, PLAN, CANARY, DESTROY = "cdktf deploy", "terraform plan", "prefect-ecs doctor", "cdktf destroy"
ALLOW = "prefect-ecs allow-removal"
STATE = {"resources": [{"type": "aws_kms_key", "instances": [{"attributes": {"id": "key-1"}}]}]}
COMMAND = f"""#!/bin/sh
case $1 in -chdir=*) shift;; esac
step="$(basename "$0") $1"
echo "$step" >> "$STEPS"
[ "$step" = "{DEPLOY}" ] && echo '{json.dumps(STATE)}' > "terraform.$TRIAL_NAME.tfstate"
[ "$step" = "$INTERRUPTED" ] && kill -TERM $PPID && sleep 1 && echo "saved its state" >> "$STEPS"
[ "$step" != "$FAILING" ]
"""


@pytest.fixture
def trial(tmp_path, monkeypatch):
    for name in ("cdktf", "terraform", "prefect-ecs"):
        (tmp_path / name).write_text(COMMAND)
        (tmp_path / name).chmod(0o755)
    (steps := tmp_path / "steps").touch()
    sts = SimpleNamespace(get_caller_identity=lambda: {"Account": ACCOUNT})
    monkeypatch.setattr(
        script, "Session", lambda region_name: SimpleNamespace(client=lambda _: sts, region_name=region_name)
    )

    def run(*arguments, account=ACCOUNT, typed=ACCOUNT, left=(), **settings):
        monkeypatch.setattr(
            script, "leftovers", lambda _, __, keys: [*left, *(Leftover("Key", id, "Waits.") for id in keys)]
        )
        steps.write_text("")
        environment = {**SETTINGS, "PATH": f"{tmp_path}{os.pathsep}{os.defpath}", "STEPS": str(steps), **settings}
        arguments = ["--account", account, "--folder", str(tmp_path / "trials"), *arguments]
        result = CliRunner().invoke(script.main, arguments, input=f"{typed}\n", env=environment)
        return result.exit_code, steps.read_text().splitlines(), result.output

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def test_cost_comes_first_and_what_is_left_last(trial):
    code, steps, output = trial()
    assert (code, steps) == (0, [DEPLOY, PLAN, CANARY, ALLOW, DESTROY])
    assert output.index("an hour  In all") < output.index("type its id") < output.index("Key key-1: Waits.")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"account": ""}, "make test-aws ACCOUNT="),
        ({"account": "444455556666"}, f"belong to the account {ACCOUNT}"),
        ({"typed": "yes"}, "Nothing was created"),
        ({"TF_VAR_docker_hub": ""}, "TF_VAR_docker_hub: a Docker Hub login"),
    ],
)
def test_nothing_runs_unless_the_account_is_named_and_confirmed(trial, given, message):
    code, steps, output = trial(**given)
    assert (code, steps) == (1, [])
    assert message in output


@pytest.mark.parametrize(
    ("failing", "taken"), [(DEPLOY, [DEPLOY]), (PLAN, [DEPLOY, PLAN]), (CANARY, [DEPLOY, PLAN, CANARY])]
)
def test_failure_is_cleaned_up(trial, failing, taken):
    assert trial(FAILING=failing)[:2] == (1, [*taken, ALLOW, DESTROY])


def test_interrupted_deploy_is_waited_for_and_cleaned_up(trial):
    assert trial(INTERRUPTED=DEPLOY)[:2] == (1, [DEPLOY, "saved its state", ALLOW, DESTROY])


def test_refused_destroy_is_forced_and_can_be_finished_later(trial, tmp_path):
    code, steps, output = trial(FAILING=DESTROY)
    assert (code, steps[-3:]) == (1, [DESTROY, ALLOW, DESTROY])
    (folder,) = (tmp_path / "trials").iterdir()
    assert f"--clean-up {folder.name}" in output.splitlines()[-1]
    assert trial("--clean-up", folder.name)[:2] == (0, [ALLOW, DESTROY])
    assert trial("--clean-up", "production")[:2] == (1, [])


def test_unexpected_leftover_fails_the_trial(trial):
    code, _, output = trial(left=[Leftover("NAT gateway", "nat-1")])
    assert code == 1
    assert "NAT gateway nat-1: UNEXPECTED" in output


def test_leftovers_are_the_trials_own_and_a_failed_listing_is_one():
    ours, theirs = ([{"Key": "Name", "Value": f"{name}-nat-0"}] for name in ("trial-1", "other"))
    gateways = [("nat-1", "available", ours), ("nat-2", "deleted", ours), ("nat-3", "available", theirs)]
    answers = {
        "describe_nat_gateways": {
            "NatGateways": [{"NatGatewayId": id, "State": s, "Tags": t} for id, s, t in gateways]
        },
        "describe_repositories": {
            "repositories": [{"repositoryName": f"trial-1/{end}"} for end in ("flows", "quay/a")]
        },
        "list_secrets": {"SecretList": [{"Name": "trial-1/prefect", "DeletedDate": "2026-01-01"}]},
        "list_clusters": {"clusterArns": ["cluster/trial-1", "cluster/other"]},
        "describe_auto_scaling_groups": {"AutoScalingGroups": []},
        "list_tables": {"TableNames": []},
        "describe_resource_policies": {},
    }
    session = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="eu-west-1")
    stubbers = {
        service: Stubber(session.client(service))
        for service in {"kms", *(each.service for each in leftovers._LISTINGS)}
    }
    for listing in leftovers._LISTINGS:
        if listing.operation == "list_roles":
            stubbers["iam"].add_client_error("list_roles", "AccessDenied")
        else:
            stubbers[listing.service].add_response(listing.operation, answers.get(listing.operation, {}))
    stubbers["kms"].add_response("describe_key", {"KeyMetadata": {"KeyId": "key-1", "KeyState": "Enabled"}})
    for stubber in stubbers.values():
        stubber.activate()
    found = leftovers.leftovers(SimpleNamespace(client=lambda name: stubbers[name].client), "trial-1", ["key-1"])
    assert [(each.kind, each.id.partition(":")[0], bool(each.why)) for each in found] == [
        ("NAT gateway", "nat-1", False),
        ("ECS cluster", "cluster/trial-1", False),
        ("ECR repository", "trial-1/flows", False),
        ("Cached repository", "trial-1/quay/a", True),
        ("Role", "could not be listed", False),
        ("Deleted secret", "trial-1/prefect", True),
        ("KMS key", "key-1", False),
    ]


def test_stack_is_held_to_the_account_and_has_the_trials_name(tmp_path):
    settings = {
        "TRIAL_NAME": "trial-abc123",
        "TRIAL_ACCOUNT": ACCOUNT,
        "TRIAL_PARTS": "",
        "CDKTF_OUTDIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "scripts.real_aws.app"]
    subprocess.run(command, cwd=ROOT, env=os.environ | SETTINGS | settings, check=True)
    configuration = json.loads((tmp_path / "stacks" / "trial-abc123" / "cdk.tf.json").read_text())
    assert configuration["provider"]["aws"][0]["allowed_account_ids"] == [ACCOUNT]
    (rule, *_) = configuration["resource"]["aws_ecr_pull_through_cache_rule"].values()
    assert rule["ecr_repository_prefix"].startswith("trial-abc123/")
