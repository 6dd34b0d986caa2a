"""The sandbox serves certificates as AWS does, so that the server's tests can rest on it."""

import io
import json
import ssl
from types import SimpleNamespace
from zipfile import ZipFile

import httpx
import pytest
from botocore.exceptions import ClientError
from cryptography import x509

from sandbox.aws.authorities import Authority
from sandbox.processes import free_port

pytestmark = pytest.mark.sandbox

DOWNLOAD = """
import urllib.request
def handler(event, context):
    url = "https://truststore.pki.rds.amazonaws.com/eu-west-1/eu-west-1-bundle.pem"
    return urllib.request.urlopen(url).read().decode()
"""


@pytest.fixture
def balancer(sandbox):
    elb, ec2, port = sandbox.aws("elbv2"), sandbox.aws("ec2"), free_port()
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    (made,) = elb.create_load_balancer(Name=f"model-{port}")["LoadBalancers"]
    (group,) = elb.create_target_group(Name=f"model-{port}", Protocol="HTTP", Port=80, VpcId=vpc)["TargetGroups"]

    def listen(certificate):
        elb.create_listener(
            LoadBalancerArn=made["LoadBalancerArn"],
            Protocol="HTTPS",
            Port=port,
            Certificates=[{"CertificateArn": certificate}],
            DefaultActions=[{"Type": "forward", "TargetGroupArn": group["TargetGroupArn"]}],
        )

    def status(authority):
        context = ssl.create_default_context(cadata=authority.root.decode())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return httpx.get(f"https://{made['DNSName']}:{port}", verify=context, trust_env=False).status_code

    return SimpleNamespace(arn=made["LoadBalancerArn"], name=made["DNSName"], listen=listen, status=status)


def import_into(acm, identity, **more):
    return acm.import_certificate(Certificate=identity.chain, PrivateKey=identity.key, **more)["CertificateArn"]


def test_listener_serves_what_was_imported_last(sandbox, balancer):
    acm, first, second = sandbox.aws("acm"), Authority("First"), Authority("Second")
    balancer.listen(arn := import_into(acm, first.issue(balancer.name)))
    assert balancer.status(first) == 503

    import_into(acm, renewed := second.issue(balancer.name, days=9), CertificateArn=arn)
    assert balancer.status(second) == 503
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        balancer.status(first)
    described = acm.describe_certificate(CertificateArn=arn)["Certificate"]
    assert described["NotAfter"] == x509.load_pem_x509_certificate(renewed.chain).not_valid_after_utc

    import_into(acm, second.issue("other.example.com"), CertificateArn=arn)
    with pytest.raises(httpx.ConnectError, match="Hostname mismatch"):
        balancer.status(second)


def test_certificate_can_be_deleted_only_after_its_balancer(sandbox, balancer):
    acm, authority = sandbox.aws("acm"), Authority("Root")
    balancer.listen(arn := import_into(acm, authority.issue(balancer.name)))
    assert acm.describe_certificate(CertificateArn=arn)["Certificate"]["InUseBy"] == [balancer.arn]
    with pytest.raises(acm.exceptions.ResourceInUseException):
        acm.delete_certificate(CertificateArn=arn)
    sandbox.aws("elbv2").delete_load_balancer(LoadBalancerArn=balancer.arn)
    with pytest.raises(httpx.ConnectError, match="refused"):
        balancer.status(authority)
    acm.delete_certificate(CertificateArn=arn)
    with pytest.raises(ClientError, match="CertificateNotFound"):
        balancer.listen(arn)
    with pytest.raises(acm.exceptions.ResourceNotFoundException):
        import_into(acm, authority.issue(balancer.name), CertificateArn=arn)


def test_import_refuses_a_wrong_key_an_expired_certificate_and_new_tags(sandbox):
    acm, authority = sandbox.aws("acm"), Authority("Root")
    good, expired = authority.issue("a.example.com"), authority.issue("a.example.com", days=-1)
    with pytest.raises(ClientError, match="private key is not valid"):
        acm.import_certificate(Certificate=good.chain, PrivateKey=expired.key)
    with pytest.raises(ClientError, match="expired"):
        import_into(acm, expired)
    with pytest.raises(ClientError, match="re-import"):
        import_into(acm, good, CertificateArn=import_into(acm, good), Tags=[{"Key": "team", "Value": "data"}])


def test_function_downloads_the_root_of_rds_which_is_not_a_public_one(sandbox):
    with ZipFile(code := io.BytesIO(), "w") as files:
        files.writestr("download.py", DOWNLOAD)
    functions = sandbox.aws("lambda")
    functions.create_function(
        FunctionName="download",
        Runtime="python3.12",
        Role="arn:aws:iam::000000000000:role/download",
        Handler="download.handler",
        Code={"ZipFile": code.getvalue()},
        Timeout=60,
    )
    bundle = json.load(functions.invoke(FunctionName="download")["Payload"])
    assert x509.load_pem_x509_certificate(bundle.encode()).subject.rfc4514_string() == "CN=Sandbox RDS root"
    assert bundle not in sandbox.public_roots.read_text()
