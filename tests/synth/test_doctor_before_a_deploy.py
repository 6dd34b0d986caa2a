"""`doctor` compares a synthesized stack with what an account offers and imposes. botocore checks each call's form."""

import json
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber
from werkzeug import Request, Response
from werkzeug.serving import make_server, make_ssl_devcert

from cdktf_prefect_ecs.clients.aws import Clients
from cdktf_prefect_ecs.clients.registry import is_published
from cdktf_prefect_ecs.doctor import offerings, organization
from cdktf_prefect_ecs.doctor.installation import Installation, _synthesized
from cdktf_prefect_ecs.doctor.synthesized import Synthesized
from cdktf_prefect_ecs.spec.images import Image
from tests.synth import stacks

KEY, SCALING = "arn:aws:kms:eu-west-1:111122223333:key/1", "AWSServiceRoleForAutoScaling"
# Out of order, and the first by name is one that Fargate leaves out.
ZONE_IDS = {"e": "euw1-az5", "b": "euw1-az2", "a": "use1-az3", "c": "euw1-az3", "d": "euw1-az4"}
ZONES = [{"ZoneName": f"eu-west-1{letter}", "ZoneId": id} for letter, id in ZONE_IDS.items()]


@pytest.fixture
def examine(synthesized):
    def run(check, build, *replies):
        """Each reply is a client's name, an operation, and its answer or its error code."""
        planned = Synthesized(synthesized(build).folder.parent.parent)
        (name,), aws = _synthesized(planned)[0], Clients(boto3.Session("dummy", "dummy", region_name="eu-west-1"))
        with ExitStack() as stack:
            stubs = {client: stack.enter_context(Stubber(getattr(aws, client))) for client in {it[0] for it in replies}}
            for client, operation, reply in replies:
                add = stubs[client].add_client_error if isinstance(reply, str) else stubs[client].add_response
                add(operation, reply)
            found = list(check(Installation(name, SimpleNamespace(aws=lambda: aws), synthesized=planned)))
            for stub in stubs.values():
                stub.assert_no_pending_responses()
        return " ".join(f"[{each.rule.id}] {each.message} {each.fix}" for each in found if each.rule)

    return run


def orderable(letters, **changes):
    zones = [{"Name": f"eu-west-1{letter}"} for letter in letters]
    option = {"EngineVersion": "17.5", "StorageType": "gp3", "AvailabilityZones": zones}
    return "rds", "describe_orderable_db_instance_options", {"OrderableDBInstanceOptions": [option | changes]}


@pytest.mark.parametrize(
    ("offers", "said"),
    [
        ([orderable("bc")], ""),
        ([orderable("ab"), orderable("ab"), orderable("bc")], "Pass Database(instance_class='db.t4g.medium')"),
        ([orderable("bc", StorageType="gp2"), orderable("e"), orderable("bc", EngineVersion="16.9")], "class=...)"),
    ],
)
def test_database_class_must_be_orderable_in_the_network_s_zones(examine, synthesized, offers, said):
    subnets = synthesized(stacks.own_server).one("aws_db_subnet_group", "prefect_database_subnets")["subnet_ids"]
    zones = [("ec2", "describe_availability_zones", {"AvailabilityZones": ZONES})] * len(subnets)
    found = examine(offerings.database_classes, stacks.own_server, *zones, *offers)
    assert (found.startswith("[database.not-orderable]"), said in found) == (bool(said), True), found


@pytest.mark.parametrize(("plan", "is_named"), [("FREE", True), ("PAID", False), (None, False)])
def test_free_plan_is_named(examine, plan, is_named):
    state = {"accountId": "111122223333", "accountPlanType": plan, "accountPlanStatus": "ACTIVE"}
    reply = ("freetier", "get_account_plan_state", state if plan else "ResourceNotFoundException")
    assert ("[account.free-plan]" in examine(offerings.account_plan, stacks.own_server, reply)) == is_named


@pytest.mark.parametrize(("status", "is_named"), [("INACTIVE", True), ("ACTIVE", False)])
def test_leftover_log_group_is_named(examine, status, is_named):
    groups = {"logGroups": [{"logGroupName": "/aws/ecs/containerinsights/production-etl/performance"}]}
    replies = [
        ("logs", "describe_log_groups", groups),
        ("ecs", "describe_clusters", {"clusters": [{"status": status}]}),
    ]
    assert ("[log-group.left-over]" in examine(offerings.leftover_logs, stacks.production, *replies)) == is_named


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"tag_key": "stack", "tag_value": ["prod*"], "enforced_for": ["ecs:cluster"]}, ""),
        ({"tag_key": "Stack"}, ""),
        ({"tag_key": "Stack", "enforced_for": ["ecs:cluster"]}, "refuses the tag stack=production"),
        ({"tag_key": "stack", "tag_value": ["live"], "enforced_for": ["ecs:cluster"]}, "with a value among live"),
        ({"tag_key": "CostCentre", "report_required_tag_for": ["ecs:cluster"]}, "requires the tag CostCentre"),
    ],
)
def test_tag_policy(examine, rule, said):
    policy = {"EffectivePolicy": {"PolicyContent": json.dumps({"tags": {rule["tag_key"].lower(): rule}})}}
    found = examine(organization.tag_policy, stacks.production, ("organizations", "describe_effective_policy", policy))
    assert (bool(found), said in found) == (bool(said), True), found


def test_boundary_of_whoever_deploys_is_offered_unless_the_stack_has_one(examine):
    boundary = {"PermissionsBoundaryArn": "arn:aws:iam::111122223333:policy/boundary"}
    role = {"Path": "/", "RoleName": "ops", "RoleId": "A" * 16, "Arn": "a" * 20, "CreateDate": "2026-01-01"}
    caller = ("sts", "get_caller_identity", {"Arn": "arn:aws:sts::111122223333:assumed-role/ops/me"})
    bounded = ("iam", "get_role", {"Role": role | {"PermissionsBoundary": boundary}})
    assert "policy/boundary')" in examine(organization.permissions_boundary, stacks.production, caller, bounded)
    assert not examine(
        organization.permissions_boundary, stacks.production, caller, ("iam", "get_role", {"Role": role})
    )
    assert not examine(organization.permissions_boundary, stacks.existing_vpc)


@pytest.mark.parametrize(
    ("principal", "grantee", "is_named"), [("root", "other", True), (SCALING, "other", False), ("root", SCALING, False)]
)
def test_default_ebs_key_must_let_auto_scaling_in(examine, principal, grantee, is_named):
    replies = [
        ("ec2", "get_ebs_default_kms_key_id", {"KmsKeyId": KEY}),
        ("kms", "describe_key", {"KeyMetadata": {"KeyId": "1", "Arn": KEY, "KeyManager": "CUSTOMER"}}),
        ("kms", "get_key_policy", {"Policy": json.dumps({"Statement": [{"Principal": {"AWS": principal}}]})}),
        *([("kms", "list_grants", {"Grants": [{"GranteePrincipal": grantee}]})] if principal == "root" else []),
    ]
    assert ("[organization.ebs-key]" in examine(organization.ebs_key, stacks.production, *replies)) == is_named


@pytest.mark.parametrize(("mode", "is_named"), [("block-bidirectional", True), ("block-ingress", False)])
def test_blocked_internet_is_named(examine, mode, is_named):
    options = {"VpcBlockPublicAccessOptions": {"InternetGatewayBlockMode": mode}}
    reply = ("ec2", "describe_vpc_block_public_access_options", options)
    assert ("[organization.no-internet]" in examine(organization.public_access, stacks.production, reply)) == is_named


@pytest.mark.parametrize(("answer", "is_named"), [(False, True), (True, False), (None, False)])
def test_tag_that_is_not_in_the_cache_is_looked_up(examine, monkeypatch, answer, is_named):
    monkeypatch.setattr(offerings, "is_published", lambda _: answer)
    absent, stored = ("ecr", "describe_images", "RepositoryNotFoundException"), {"imageDetails": [{}]}
    assert ("[image.not-published]" in examine(offerings.image_tags, stacks.own_server, absent)) == is_named
    assert not examine(offerings.image_tags, stacks.own_server, ("ecr", "describe_images", stored))


def test_registry_is_asked_as_docker_asks_it(tmp_path, monkeypatch):
    def respond(request):
        if request.path == "/token":
            return Response(json.dumps({"token": f"{request.args['service']} {request.args['scope']}"}))
        scope = f"repository:{request.path.split('/')[2]}:pull"
        if request.headers.get("Authorization") != f"Bearer hub {scope}" or "private" in scope:
            challenge = f'Bearer realm="https://{request.host}/token",service="hub",scope="{scope}"'
            return Response(status=401, headers={"WWW-Authenticate": challenge})
        is_there = request.path.endswith("/manifests/1") and "image.index" in request.headers["Accept"]
        return Response(status=200 if is_there and request.method == "HEAD" else 404)

    pair = make_ssl_devcert(str(tmp_path / "registry"), host="localhost")
    monkeypatch.setenv("SSL_CERT_FILE", pair[0])
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setattr("urllib.request._opener", None)
    server = make_server("127.0.0.1", 0, Request.application(respond), ssl_context=pair)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    images = [Image.parse(f"localhost:{server.port}/{name}") for name in ("flows:1", "flows:2", "private:1")]
    assert list(map(is_published, images)) == [True, False, None]
    server.shutdown()
    server.server_close()
    assert is_published(images[0]) is None
