"""The certificate of a server without a domain, judged by OpenSSL in real handshakes."""
# ruff: noqa: N803

import base64
import ssl
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import pytest
import time_machine
from cryptography import x509

from cdktf_prefect_ecs import ConfigurationError, ExistingDatabase, PrefectApi, Secret
from cdktf_prefect_ecs.clients.prefect_api import trusting
from cdktf_prefect_ecs.contract.server import Certificate
from cdktf_prefect_ecs.controller.server import certificate
from cdktf_prefect_ecs.controller.server.authority import Authority
from cdktf_prefect_ecs.errors import OperationError

HOST = f"internal-{'a' * 32}-1234567890.ap-southeast-2.elb.amazonaws.com"
SECRET = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:authority-AbCdEf"
STEP = Certificate(server="a" * 32, host=HOST, secret_arn=SECRET, tags={"team": "data"})
ERRORS = {
    name: boto3.Session(region_name="eu-west-1", aws_access_key_id="test", aws_secret_access_key="test")
    .client(name)
    .exceptions
    for name in ("acm", "secretsmanager")
}


class Acm:
    exceptions = ERRORS["acm"]

    def __init__(self):
        self.imported, self.in_use = {}, False

    def import_certificate(self, *, Certificate, PrivateKey, CertificateChain, CertificateArn=None, Tags=None):
        assert not (CertificateArn and Tags), "ACM takes no tags with a reimport"
        arn = CertificateArn or f"certificate/{len(self.imported)}"
        self.imported[arn] = Certificate + CertificateChain + PrivateKey
        return {"CertificateArn": arn}

    def describe_certificate(self, *, CertificateArn):
        leaf = x509.load_pem_x509_certificate(self.imported[CertificateArn].encode())
        return {"Certificate": {"NotAfter": leaf.not_valid_after_utc}}

    def add_tags_to_certificate(self, **_):
        pass

    def delete_certificate(self, *, CertificateArn):
        if self.in_use:
            raise self.exceptions.ResourceInUseException({}, "DeleteCertificate")
        del self.imported[CertificateArn]


class Secrets:
    exceptions, value = ERRORS["secretsmanager"], None

    def get_secret_value(self, **_):
        if self.value is None:
            raise self.exceptions.ResourceNotFoundException({}, "GetSecretValue")
        return {"SecretString": self.value}

    def put_secret_value(self, *, SecretId, SecretString):
        self.value = SecretString


@pytest.fixture
def aws():
    return SimpleNamespace(acm=Acm(), secrets=Secrets())


@pytest.fixture(scope="module")
def authority():
    return Authority.create("data", HOST)


def shake_hands(folder, served, trusted, host):
    (folder / "served.pem").write_text(served)
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), trusting(base64.b64encode(trusted.encode()).decode())
    server.load_cert_chain(folder / "served.pem")
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = [client.wrap_bio(back, there, server_hostname=host), server.wrap_bio(there, back, server_side=True)]
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[0].getpeercert()


def test_it_is_trusted_for_its_own_host_and_an_update_changes_nothing(aws, tmp_path):
    made = certificate.provide(aws, STEP)
    served = aws.acm.imported[made["certificate_arn"]]
    assert shake_hands(tmp_path, served, made["authority"], HOST)["subjectAltName"] == (("DNS", HOST),)
    assert "PRIVATE" not in str(made)
    assert certificate.provide(aws, replace(STEP, tags={"team": "ml"})) == made
    assert list(aws.acm.imported.values()) == [served]


def test_its_key_cannot_vouch_for_another_host(authority, tmp_path):
    forged = "".join(replace(authority, host="api.example.com").issue("data"))
    with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree violation"):
        shake_hands(tmp_path, forged, authority.certificate, "api.example.com")


def test_public_roots_are_kept(authority):
    assert len(trusting(base64.b64encode(authority.certificate.encode()).decode()).get_ca_certs()) > 50


def test_renewal_is_trusted_by_a_flow_that_began_before_it(aws, tmp_path):
    with time_machine.travel(datetime.now(UTC) - timedelta(days=400)) as clock:
        made = certificate.provide(aws, STEP)
        clock.shift(timedelta(days=190))
        assert certificate.renew(aws, STEP) == "valid"
    with pytest.raises(ssl.SSLCertVerificationError, match="expired"):
        shake_hands(tmp_path, aws.acm.imported[made["certificate_arn"]], made["authority"], HOST)
    assert certificate.renew(aws, STEP) == "renewed"
    assert shake_hands(tmp_path, aws.acm.imported[made["certificate_arn"]], made["authority"], HOST)


def test_renewal_never_makes_an_authority_that_nobody_trusts(aws):
    certificate.provide(aws, STEP)
    aws.secrets.value = None
    with pytest.raises(OperationError, match="restore-secret"):
        certificate.renew(aws, STEP)


def test_one_that_is_still_in_use_does_not_fail_the_deploy(aws, monkeypatch):
    monkeypatch.setattr(certificate, "_RELEASE_SECONDS", 0)
    certificate.provide(aws, STEP)
    aws.acm.in_use = True
    assert certificate.delete(aws, STEP).startswith("left")
    aws.acm.in_use = False
    assert (certificate.delete(aws, STEP), aws.acm.imported) == ("deleted", {})


@pytest.mark.parametrize(
    "save",
    [
        lambda pem: "\ufeff" + pem,
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: "Subject: ours\n" + pem.replace("\n", "\n    "),
    ],
)
def test_users_certificate_is_read_however_it_was_saved(authority, save):
    api = PrefectApi(url="https://prefect.example.com/api", certificate=save(authority.certificate))
    assert api.certificate == authority.certificate


def test_what_is_no_certificate_is_refused(authority):
    for text, message in (
        ("root.pem", "Pass the file's text"),
        (authority.certificate + authority.key, "private key"),
        (authority.certificate * 9, "Pass only the root"),
    ):
        with pytest.raises(ConfigurationError, match=message):
            ExistingDatabase(host="db.example.com", password=Secret.from_arn(SECRET), certificate=text)


@pytest.mark.parametrize(
    "host", ["prefect.example.com", "localhost.example.com", "127.0.0.1.example.com", "203.0.113.7:4200"]
)
@pytest.mark.parametrize("scheme", ["http", "HTTP"])
def test_plain_http_is_refused_outside_a_private_network(scheme, host):
    with pytest.raises(ConfigurationError, match="in the clear"):
        PrefectApi(url=f"{scheme}://{host}/api")
    assert PrefectApi(url=f"{scheme}://{host}/api", private=True).port in (80, 4200)
