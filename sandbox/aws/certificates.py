"""Certificate Manager. MiniStack keeps its records, but reads no certificate and knows of no listener."""

import ssl
from base64 import b64decode
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import ClientError
from cryptography import x509

from sandbox.aws.authorities import Authority, Identity
from sandbox.aws.backend import ACCOUNT, AwsError, Backend, Json

_BLOBS = ("Certificate", "CertificateChain", "PrivateKey")


class Certificates:
    def __init__(self, backend: Backend, amazon: Authority) -> None:
        self._backend, self._amazon = backend, amazon
        self._imported: dict[str, x509.Certificate] = {}
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.uses: dict[str, tuple[str, str]] = {}
        """For each listener, the ARNs of its certificate and its load balancer."""

    def context(self, arn: str) -> ssl.SSLContext:
        """What a listener with this certificate serves now."""
        if arn not in self._contexts:
            domain = self._call("describe_certificate", CertificateArn=arn)["Certificate"]["DomainName"]
            self._contexts[arn] = self._amazon.issue(domain).context()
        return self._contexts[arn]

    def import_certificate(self, request: Json) -> Json:
        blobs = {name: b64decode(request[name]) for name in _BLOBS if name in request}
        if "CertificateArn" in request:
            self._call("describe_certificate", CertificateArn=request["CertificateArn"])
            if request.get("Tags"):
                raise AwsError("ValidationException", "Tagging is not permitted on re-import.")
        certificate, context = _read(blobs)
        arn = self._call("import_certificate", **request | blobs)["CertificateArn"]
        self._imported[arn], self._contexts[arn] = certificate, context
        return {"CertificateArn": arn}

    def describe_certificate(self, request: Json) -> Json:
        arn = request["CertificateArn"]
        found = self._call("describe_certificate", CertificateArn=arn)["Certificate"] | {"InUseBy": self._users(arn)}
        if certificate := self._imported.get(arn):
            names = _hosts(certificate)
            found |= {
                "DomainName": next(iter(names), ""),
                "SubjectAlternativeNames": names,
                "Serial": certificate.serial_number.to_bytes(20).lstrip(b"\0").hex(":"),
                "NotBefore": certificate.not_valid_before_utc,
                "NotAfter": certificate.not_valid_after_utc,
                "Status": "ISSUED" if datetime.now(UTC) < certificate.not_valid_after_utc else "EXPIRED",
            }
        times = {name: value.timestamp() for name, value in found.items() if isinstance(value, datetime)}
        return {"Certificate": found | times}

    def delete_certificate(self, request: Json) -> None:
        if self._users(arn := request["CertificateArn"]):
            raise AwsError("ResourceInUseException", f"Certificate {arn} in account {ACCOUNT} is in use.")
        self._contexts.pop(arn, None)

    def _users(self, arn: str) -> list[str]:
        return sorted({balancer for used, balancer in list(self.uses.values()) if used == arn})

    def _call(self, method: str, **request: Any) -> Json:
        try:
            return dict(getattr(self._backend.client("acm"), method)(**request))
        except ClientError as error:
            raise AwsError(error.response["Error"]["Code"], error.response["Error"]["Message"]) from None


def _read(blobs: dict[str, bytes]) -> tuple[x509.Certificate, ssl.SSLContext]:
    try:
        certificate, *others = x509.load_pem_x509_certificates(blobs["Certificate"])
        chain = blobs["Certificate"] + b"\n" + blobs.get("CertificateChain", b"")
        context = Identity(chain, blobs["PrivateKey"]).context()
    except (ValueError, ssl.SSLError) as error:
        raise AwsError("ValidationException", f"The certificate or its private key is not valid: {error}") from None
    if others:
        raise AwsError("ValidationException", "The certificate field contains more than one certificate.")
    if not certificate.not_valid_before_utc <= datetime.now(UTC) < certificate.not_valid_after_utc:
        raise AwsError("ValidationException", "The certificate is expired, or is not valid yet.")
    return certificate, context


def _hosts(certificate: x509.Certificate) -> list[str]:
    found = (each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [host for names in found for host in names.get_values_for_type(x509.DNSName)]
