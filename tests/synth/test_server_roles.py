"""The GitHub roles with `prefect_servers`, and the roles that a `PrefectServer` makes."""

import json
from fnmatch import fnmatchcase

import pytest

from cdktf_prefect_ecs import ConfigurationError, Database, Domain, HouseRules, Network, PrefectServer
from cdktf_prefect_ecs.aws import github_roles
from cdktf_prefect_ecs.aws.terraform_actions import CALLS, SERVER_CALLS
from sandbox.aws.backend import ACCOUNT, REGION, arn
from tests import service_reference, terraform_calls
from tests.iam import ALLOWED, DENIED, NOT_GRANTED, Attempt, evaluate, not_allowed
from tests.synth import stacks
from tests.synth.policies import document, policies
from tests.synth.test_aws_reference import ON_EVERYTHING, statements
from tests.synth.test_github_roles import aws_types, roles, roles_for_servers, with_roles

NAME = "production-prefect"
HERE = {"aws:RequestedRegion": REGION}
IAM, KEY, ZONE = f"arn:aws:iam::{ACCOUNT}:role", arn("kms", "key/1"), "arn:aws:route53:::hostedzone/Z1"
INSTANCE, FINAL_SNAPSHOT = arn("rds", f"db:{NAME}-db-1"), arn("rds", f"snapshot:{NAME}-db-final-1")
CLUSTER, TASK = arn("ecs", f"cluster/{NAME}-server"), arn("ecs", f"task/{NAME}-server/1")
TUNNEL = arn("ecs", f"task-definition/{NAME}-server-tunnel:3")
TO_ECS = {"iam:PassedToService": "ecs-tasks.amazonaws.com"}


def server(app):
    stack = stacks.new_stack(app)
    PrefectServer(
        stack,
        "server",
        name=NAME,
        network=Network(stack, "network"),
        registries=[stacks.DOCKER_HUB],
        database=Database(restore_from="rds:before-the-mistake"),
        domain=Domain("prefect.example.com", hosted_zone_id="Z1"),
    )


def through(service):
    return {"kms:ViaService": f"{service}.{REGION}.amazonaws.com"}


def expecting(decision, role, *attempts):
    return {Attempt(role, *each): decision for each in attempts}


@pytest.fixture
def granted(synthesized):
    return policies(synthesized(roles_for_servers))


@pytest.fixture
def secrets(synthesized):
    """The ARN of each of the server's secrets, by its use."""
    starts = (each["name_prefix"] for each in synthesized(server).all("aws_secretsmanager_secret").values())
    return {
        start.removeprefix(f"{NAME}-server/").rstrip("-"): arn("secretsmanager", f"secret:{start}{'1' * 26}-AbC123")
        for start in starts
    }


def test_calls_are_listed_for_every_type_of_a_server(synthesized):
    assert set(SERVER_CALLS) <= aws_types(synthesized(server)) <= set(CALLS)


def test_option_only_adds_managed_policies(synthesized, granted):
    without = policies(synthesized(with_roles(push_environment="flows")))
    assert {role: documents[:1] for role, documents in granted.items()} == without
    assert [len(documents) for documents in granted.values()] == [2, 2, 2]
    for service in ("acm", "elasticache", "elasticloadbalancing", "rds"):
        assert f'"{service}:' not in json.dumps(without)


def test_without_a_push_role_nobody_connects(synthesized):
    assert "ssm:StartSession" not in synthesized(with_roles(prefect_servers=True)).text


def test_the_longest_two_prefixes_fit_managed_policies(synthesized):
    build = with_roles(name_prefixes=["a" * 29, "b" * 29], prefect_servers=True, push_environment="flows")
    managed = [each for _, each in policies(synthesized(build)).values()]
    assert max(len(json.dumps(each, separators=(",", ":"))) for each in managed) <= 6_144


def test_a_managed_policy_that_is_too_long_is_refused(stack, monkeypatch):
    monkeypatch.setattr(github_roles, "_MANAGED_POLICY_CHARACTERS", 2_000)
    with pytest.raises(ConfigurationError, match=r"deploy role's policy for servers has .* AWS allows 2,000"):
        roles(stack, prefect_servers=True)


def test_every_action_arn_and_condition_key_exists(synthesized, granted):
    found = [
        *statements(synthesized(server)),
        *(each for _, policy in granted.values() for each in policy["Statement"]),
    ]
    assert {fault for statement in found for fault in service_reference.faults(statement)} == set()


def test_roles_get_everything_only_where_aws_cannot_scope(synthesized, granted):
    found = list(statements(synthesized(server), of_type="aws_iam_role_policy"))
    assert {"rds:CreateDBSnapshot", "ssmmessages:OpenDataChannel"} <= {a for each in found for a in each["Action"]}
    found += [each for _, policy in granted.values() for each in policy["Statement"]]
    assert set().union(*map(service_reference.granted_on_everything, found)) <= ON_EVERYTHING


# Each type's argument that names it, and its ARN after the account.
SHAPES = {
    "aws_cloudwatch_log_group": ("name", "logs", "log-group:{}"),
    "aws_db_instance": ("identifier_prefix", "rds", "db:{}1"),
    "aws_db_subnet_group": ("name", "rds", "subgrp:{}"),
    "aws_ecs_cluster": ("name", "ecs", "cluster/{}"),
    "aws_ecs_service": ("name", "ecs", f"service/{NAME}-server/{{}}"),
    "aws_elasticache_parameter_group": ("name", "elasticache", "parametergroup:{}"),
    "aws_elasticache_replication_group": ("replication_group_id", "elasticache", "replicationgroup:{}"),
    "aws_elasticache_subnet_group": ("name", "elasticache", "subnetgroup:{}"),
    "aws_elasticache_user": ("user_id", "elasticache", "user:{}"),
    "aws_elasticache_user_group": ("user_group_id", "elasticache", "usergroup:{}"),
    "aws_lambda_function": ("function_name", "lambda", "function:{}"),
    "aws_lb": ("name", "elasticloadbalancing", "loadbalancer/app/{}/1"),
    "aws_lb_target_group": ("name", "elasticloadbalancing", "targetgroup/{}/1"),
    "aws_secretsmanager_secret": ("name_prefix", "secretsmanager", "secret:{}1-AbC123"),
    "aws_sns_topic": ("name", "sns", "{}"),
}


@pytest.mark.parametrize("type", SHAPES)
def test_deploy_role_covers_the_names_that_a_server_gives(synthesized, granted, type):
    argument, service, shape = SHAPES[type]
    grants = [each for policy in granted["deploy"] for each in policy["Statement"] if f"{service}:*" in each["Action"]]
    patterns = [pattern for each in grants for pattern in each["Resource"]]
    # The network is not the server's, and has a name of its own.
    named = [body[argument] for id, body in synthesized(server).all(type).items() if id.startswith("server_")]
    assert named
    for name in named:
        assert any(fnmatchcase(arn(service, shape.format(name)), pattern) for pattern in patterns), name


def logged(path, side):
    """A log in which Terraform makes that side of the calls for each type, under the names that it gives services."""
    names = {"acm": "ACM", "elasticache": "ElastiCache", "rds": "RDS", "route53": "Route 53"}
    names["elasticloadbalancing"] = "Elastic Load Balancing v2"
    actions = {action for calls in SERVER_CALLS.values() for action in getattr(calls, side)}
    # AWS makes these as the caller, so no log shows them.
    own = (action.split(":") for action in actions if not action.startswith(("ec2:", "iam:", "kms:")))
    entries = ({"@message": "HTTP Request Sent", "rpc.method": f"{names[each]}/{method}"} for each, method in own)
    path.write_text("\n".join(json.dumps(entry, separators=(",", ":")) for entry in entries))
    return path


@pytest.mark.toolchain
@pytest.mark.parametrize(("role", "side"), [("deploy", "read"), ("deploy", "change")])
def test_terraform_may_make_each_call_on_a_server_and_only_with_the_option(granted, tmp_path, role, side):
    arns = [arn(service, shape.format(NAME)) for type, (_, service, shape) in SHAPES.items() if type in SERVER_CALLS]
    arns += [arn("acm", "certificate/1"), arn("elasticache", f"cluster:{NAME}-001")]
    arns += [arn("elasticloadbalancing", f"listener/app/{NAME}/1/2")]
    attributes = [*({"id": "1", "arn": each} for each in arns), {"id": "1", "fqdn": "a.example.com", "zone_id": "Z1"}]
    state = {"resources": [{"instances": [{"attributes": each} for each in attributes]}]}
    attempts = set(terraform_calls.attempts(role, logged(tmp_path / "log", side), state))
    assert not_allowed(granted, attempts) == []
    assert len(not_allowed({role: granted[role][:1]}, attempts)) == len(attempts)


@pytest.mark.toolchain
def test_plan_role_finds_a_snapshot_but_reads_no_secret_and_changes_nothing(granted, secrets):
    expected = {
        **expecting(ALLOWED, "plan", ("rds:DescribeDBSnapshots", arn("rds", "snapshot:rds:old-2026-01-01"))),
        **expecting(DENIED, "plan", *(("secretsmanager:GetSecretValue", each) for each in secrets.values())),
        **expecting(DENIED, "plan", ("lambda:InvokeFunction", arn("lambda", f"function:{NAME}-server"))),
        **expecting(
            NOT_GRANTED,
            "plan",
            ("rds:DescribeDBInstances", arn("rds", "db:payroll")),
            ("route53:ListResourceRecordSets", ZONE),
            ("rds:ModifyDBInstance", INSTANCE),
            ("rds:DownloadDBLogFilePortion", INSTANCE),
            ("elasticache:ModifyUser", arn("elasticache", f"user:{NAME}")),
            ("elasticache:DescribeUsers", arn("elasticache", "user:payroll")),
            ("acm:ExportCertificate", arn("acm", "certificate/1")),
            ("route53:ChangeResourceRecordSets", ZONE),
            ("ecs:RunTask", TUNNEL, {"ecs:cluster": CLUSTER}),
        ),
    }
    assert evaluate(granted, expected) == expected


@pytest.mark.toolchain
def test_deploy_role_restores_any_snapshot_and_leaves_other_databases_alone(granted):
    defaults = [arn("rds", "og:default:postgres-17"), arn("rds", "pg:default.postgres17")]
    restore, types = "rds:RestoreDBInstanceFromDBSnapshot", "route53:ChangeResourceRecordSetsRecordTypes"
    expected = {
        **expecting(
            ALLOWED,
            "deploy",
            *(
                (action, each)
                for action in ("rds:CreateDBInstance", "rds:ModifyDBInstance", restore)
                for each in defaults
            ),
            *((restore, arn("rds", f"snapshot:{name}")) for name in ("by-hand", "rds:old-2026-01-01")),
            *((action, FINAL_SNAPSHOT) for action in ("rds:AddTagsToResource", "rds:CreateDBSnapshot")),
            # The provider's filter names no instance, and its second try names one by RDS's own id.
            ("rds:DescribeDBInstances", arn("rds", "db:*")),
            ("rds:DescribeDBInstances", arn("rds", "db:db-ABC123")),
            ("kms:CreateGrant", KEY, through("rds")),
            ("ec2:DescribeAccountAttributes", "*", HERE),
            ("route53:ChangeResourceRecordSets", ZONE, {types: ["A", "CNAME"]}),
        ),
        **expecting(
            NOT_GRANTED,
            "deploy",
            *((f"rds:{verb}DBInstance", arn("rds", "db:payroll")) for verb in ("Create", "Delete", "Modify")),
            (restore, arn("rds", "db:payroll")),
            ("rds:CreateDBSnapshot", arn("rds", "db:payroll")),
            ("rds:DeleteDBSnapshot", FINAL_SNAPSHOT),
            ("rds:ModifyDBSnapshotAttribute", FINAL_SNAPSHOT),
            ("elasticache:ModifyUser", arn("elasticache", "user:default")),
            ("elasticloadbalancing:DeleteTargetGroup", arn("elasticloadbalancing", "targetgroup/shop/1")),
            ("route53:ChangeResourceRecordSets", ZONE, {types: ["A", "MX"]}),
            ("acm:RequestCertificate", "*", {"aws:RequestedRegion": "ap-south-1"}),
            ("kms:CreateGrant", arn("kms", "key/2")),
            ("iam:CreatePolicyVersion", f"arn:aws:iam::{ACCOUNT}:policy/data-roles-deploy-servers-{REGION}"),
        ),
    }
    assert evaluate(granted, expected) == expected


def role_arns(configuration, path="/"):
    """The ARN of each of the server's roles, by the middle of its name."""
    names = (document(json.dumps(each["name"])) for each in configuration.all("aws_iam_role").values())
    return {name.removeprefix(f"{NAME}-").removesuffix(f"-{REGION}"): f"{IAM}{path}{name}" for name in names}


@pytest.mark.toolchain
def test_push_role_connects_and_does_no_more(synthesized, granted, secrets):
    passed, inside = role_arns(synthesized(server)), {"ecs:cluster": CLUSTER}
    tunnel_roles = [passed.pop("tunnel-start"), passed.pop("tunnel-task")]
    families = {each["family"] for each in synthesized(server).all("aws_ecs_task_definition").values()}
    others = families - {f"{NAME}-server-tunnel"}
    assert len(others) == len(families) - 1 == 3
    login, checked = secrets.pop("login"), {"ssm:SessionDocumentAccessCheck": "true"}
    assert {"database", "valkey"} <= set(secrets)
    expected = {
        **expecting(
            ALLOWED,
            "push",
            ("ecs:ListTaskDefinitionFamilies", "*", HERE),
            ("ecs:DescribeTaskDefinition", "*", HERE),
            ("ecs:DescribeClusters", CLUSTER),
            # Another team's server must not break the search for ours.
            ("ecs:DescribeClusters", arn("ecs", "cluster/payroll-server")),
            ("ecs:ListTasks", arn("ecs", f"container-instance/{NAME}-server/*"), inside),
            ("ecs:RunTask", TUNNEL, inside | {"ecs:enable-execute-command": "true"}),
            ("ecs:DescribeTasks", TASK),
            ("ecs:DescribeServices", arn("ecs", f"service/{NAME}-server/{NAME}-server-api")),
            *(("iam:PassRole", each, TO_ECS) for each in tunnel_roles),
            ("ssm:StartSession", TASK, checked),
            # The real one has no account, which the evaluator cannot parse.
            ("ssm:StartSession", arn("ssm", "document/AWS-StartPortForwardingSession"), checked),
            ("ssmmessages:OpenDataChannel", "*"),
            ("secretsmanager:GetSecretValue", login),
            ("kms:Decrypt", KEY, through("secretsmanager")),
        ),
        **expecting(
            NOT_GRANTED,
            "push",
            *(("secretsmanager:GetSecretValue", each) for each in secrets.values()),
            ("secretsmanager:GetSecretValue", arn("secretsmanager", "secret:payroll/login-1-AbC123")),
            *(("ecs:RunTask", arn("ecs", f"task-definition/{family}:1"), inside) for family in others),
            ("ecs:RunTask", arn("ecs", "task-definition/production-etl-server-tunnel-2:1"), inside),
            ("ecs:RunTask", arn("ecs", f"task-definition/{NAME}-server-tunnel:4"), {"ecs:cluster": f"{CLUSTER}-2"}),
            *(("iam:PassRole", each, TO_ECS) for each in passed.values()),
            ("ecs:StopTask", TASK, inside),
            ("ecs:ExecuteCommand", TASK, inside),
            ("ssm:StartSession", arn("ecs", "task/production-etl/1"), checked),
            ("ssm:StartSession", arn("ecs", f"task/{NAME}-server/2"), {"ssm:SessionDocumentAccessCheck": "false"}),
            ("ssm:StartSession", arn("ssm", "document/SSM-SessionManagerRunShell"), checked),
            ("ssm:StartSession", arn("ssm", "document/AWS-StartPortForwardingSessionToRemoteHost"), checked),
            ("kms:Decrypt", arn("kms", "key/2")),
        ),
    }
    assert evaluate(granted, expected) == expected


@pytest.mark.toolchain
def test_house_rules_path_is_followed(synthesized):
    def build(app):
        HouseRules(stack := stacks.new_stack(app), "rules", role_path="/data/")
        roles(stack, prefect_servers=True, push_environment="flows")

    passed = [role_arns(synthesized(server), path)["tunnel-task"] for path in ("/data/", "/hr/")]
    attempts = [Attempt("push", "iam:PassRole", each, TO_ECS) for each in passed]
    assert list(evaluate(policies(synthesized(build)), attempts).values()) == [ALLOWED, NOT_GRANTED]
    assert {each["path"] for each in synthesized(build).all("aws_iam_policy").values()} == {"/data/"}
