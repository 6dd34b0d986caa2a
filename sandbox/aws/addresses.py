"""What stands in for a VPC's addresses and for AWS's certificates."""

import secrets
import subprocess
from pathlib import Path


def new_address() -> str:
    """Linux gives all of 127/8 to loopback, so each host can have the port that it was declared with."""
    return ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])


def host_name(address: str) -> str:
    """TLS takes this for a DNS name, and the C library for the address in hexadecimal, so no resolver is asked."""
    return address.replace("127", "0x7f", 1)


def certify(address: str, folder: Path, programs: Path) -> tuple[Path, Path]:
    """A self-signed certificate for the address, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = f"req -x509 -newkey rsa:2048 -noenc -days 30 -subj /CN={address} -addext subjectAltName=IP:{address}"
    command = [str(programs / "openssl"), *request.split(), "-out", str(certificate), "-keyout", str(key)]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
