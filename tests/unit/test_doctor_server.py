from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from cdktf_prefect_ecs.doctor import server
from cdktf_prefect_ecs.doctor.results import Finding

CERTIFICATE = "arn:aws:acm:eu-west-1:111122223333:certificate/1"
HTTPS = {"Protocol": "HTTPS", "Port": 8443, "Certificates": [{"CertificateArn": CERTIFICATE}]}
PLAIN = {"Protocol": "HTTP", "Port": 4200, "ListenerArn": "arn:plain"}


def findings(*, days_left=100, other=None, action="forward", authority="own"):
    session = boto3.Session("dummy", "dummy", region_name="eu-west-1")
    aws = SimpleNamespace(elb=session.client("elbv2"), acm=session.client("acm"))
    facts = SimpleNamespace(name="prefect", target_group_arn="arn:targets", certificate=authority)
    with Stubber(aws.elb) as elb, Stubber(aws.acm) as acm:
        elb.add_response("describe_target_groups", {"TargetGroups": [{"LoadBalancerArns": ["arn:balancer"]}]})
        first = {"Listeners": [HTTPS | {"DefaultActions": [{"Type": "forward"}]}], "NextMarker": "more"}
        elb.add_response("describe_listeners", first)
        elb.add_response(
            "describe_listeners", {"Listeners": [other | {"DefaultActions": [{"Type": action}]}] if other else []}
        )
        acm.add_response(
            "describe_certificate", {"Certificate": {"NotAfter": datetime.now(UTC) + timedelta(days=days_left)}}
        )
        found = server.encryption(SimpleNamespace(server=facts, aws=aws))
        return {each.rule.id: each.fix for each in found if isinstance(each, Finding)}


@pytest.mark.parametrize(("days_left", "is_fault"), [(22, False), (20, True), (-1, True)])
def test_certificate_that_was_not_renewed_is_a_fault(days_left, is_fault):
    assert ("server.certificate-expiring" in findings(days_left=days_left)) == is_fault


def test_fix_depends_on_who_renews_it():
    assert "/aws/lambda/prefect-server" in findings(days_left=1)["server.certificate-expiring"]
    assert findings(days_left=1, authority=None) == {"server.certificate-expiring": "Renew it in ACM."}


def test_plain_listener_is_named_with_the_command_that_deletes_it_unless_it_only_redirects():
    assert findings(other=PLAIN)["server.plain-listener"].endswith("delete-listener --listener-arn arn:plain")
    assert findings(other=PLAIN, action="redirect") == {}
