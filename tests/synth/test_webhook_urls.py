"""A webhook's URL is a secret, so it crosses no public network in the clear."""

import json
import re
import subprocess

import pytest

from cdktf_prefect_ecs.contract.notifications import SERVICES
from sandbox.project import toolchain_environment

PATTERN = SERVICES["webhook"].pattern
ALLOWED = [
    "https://example.com/hook?key=1",
    *(f"http://{host}/hook" for host in ("127.0.0.1:9", "localhost", "[::1]:80", "[fd00::1]", "me:pw@10.1.2.3")),
    *(f"http://{host}" for host in ("172.31.0.1", "192.168.0.1?a", "100.64.0.1", "hooks.corp.internal", "ops:8080")),
]
REFUSED = [
    *(f"http://{host}/hook" for host in ("example.com", "203.0.113.1", "172.32.0.1", "100.128.0.1", "[2001:db8::1]")),
    *(f"http://{host}/hook" for host in ("10.0.0.1.example.com", "a.internal.example.com", "3405803777")),
    *(f"http://{host}/hook" for host in ("localhost@example.com", "localhost:80@example.com", "example.com#@ops")),
    "http://example.com/@localhost",
]


def test_the_controller_allows_plain_http_only_to_a_private_host():
    assert [url for url in ALLOWED + REFUSED if re.fullmatch(PATTERN, url)] == ALLOWED


@pytest.mark.toolchain
def test_terraform_reads_the_pattern_alike(tmp_path):
    expression = (
        f"jsonencode([for url in {json.dumps(ALLOWED + REFUSED)} : url if can(regex({json.dumps(PATTERN)}, url))])"
    )
    run = {"cwd": tmp_path, "env": toolchain_environment(tmp_path), "text": True}
    assert json.loads(json.loads(subprocess.check_output(["terraform", "console"], input=expression, **run))) == ALLOWED
