"""With the oldest provider."""

import os
import ssl

import httpx
import pytest

from cdktf_prefect_ecs.clients.servers import find_servers
from sandbox.project import OLDEST_PROVIDER, Project
from tests.helpers import files_holding

pytestmark = pytest.mark.sandbox

PASSWORD = "p%41ss:w#rd?&'$x"


@pytest.fixture(scope="module")
def project(sandbox):
    rds, dns = sandbox.aws("rds"), sandbox.aws("route53")
    size = {"DBInstanceClass": "db.t4g.micro", "Engine": "postgres", "AllocatedStorage": 20}
    login = {"DBName": "flows", "MasterUsername": "orchestrator", "MasterUserPassword": PASSWORD}
    host = rds.create_db_instance(DBInstanceIdentifier="shared", **size, **login)["DBInstance"]["Endpoint"]["Address"]
    zone = dns.create_hosted_zone(Name="example.com", CallerReference="1")["HostedZone"]["Id"].rpartition("/")[2]
    project = Project(sandbox, name="public", stack="public", app="tests.apps.public_server", mirror=OLDEST_PROVIDER)
    project.environment |= {"DATABASE_HOST": host, "ZONE_ID": zone, "TF_VAR_database": PASSWORD}
    project.deploy().require_success()
    return project


def test_server_becomes_healthy_and_the_second_plan_is_empty(sandbox, project):
    rds, dns, zone = sandbox.aws("rds"), sandbox.aws("route53"), project.environment["ZONE_ID"]
    server = find_servers(sandbox.aws("ecs"))["public-prefect"]
    (target,) = sandbox.aws("elbv2").describe_target_health(TargetGroupArn=server.target_group_arn)[
        "TargetHealthDescriptions"
    ]
    assert (server.api_url, target["TargetHealth"]["State"]) == ("https://prefect.example.com/api", "healthy")
    assert {"A", "CNAME"} <= {
        each["Type"] for each in dns.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]
    }
    assert len(rds.describe_db_snapshots(DBInstanceIdentifier="shared")["DBSnapshots"]) == 1
    assert project.plan() == []
    assert files_holding(project.folder, PASSWORD) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root may listen on port 443.")
def test_public_roots_are_enough_to_reach_it_under_its_domain(sandbox, project):
    records = sandbox.aws("route53").list_resource_record_sets(HostedZoneId=project.environment["ZONE_ID"])
    (balancer,) = [each["AliasTarget"]["DNSName"] for each in records["ResourceRecordSets"] if each["Type"] == "A"]
    with httpx.Client(verify=ssl.create_default_context(cafile=sandbox.public_roots), trust_env=False) as http:
        reply = http.get(
            f"https://{balancer.rstrip('.')}/api/health", extensions={"sni_hostname": "prefect.example.com"}
        )
    assert reply.json() is True
    assert find_servers(sandbox.aws("ecs"))["public-prefect"].certificate is None
