"""A server's defaults, as Terraform works them out in each kind of region and for a server that is already deployed."""

import json
import re
import subprocess

import pytest

from sandbox.local import TOOLS
from sandbox.project import toolchain_environment
from tests.synth import stacks

pytestmark = pytest.mark.toolchain

DEPLOYED = {"description": "Managed by Terraform", "family": "valkey8"}


def chosen(server, folder, region, **stored):
    """`stored` has the attributes that Terraform keeps from its state."""

    def evaluate(template, **known):
        for name, value in {"region": region, **known, **stored}.items():
            template = re.sub(rf"(data\.)?aws_\w+\.[\w-]+\.{name}\b", json.dumps(value), template)
        run = {"cwd": folder, "env": toolchain_environment(folder), "text": True}
        return json.loads(subprocess.check_output(["terraform", "console"], input=f'"{template}"', **run))

    subnets = server.one("aws_db_subnet_group", "prefect_database_subnets")
    parameters = server.one("aws_elasticache_parameter_group", "prefect_valkey_parameters")
    assert [each["lifecycle"]["ignore_changes"] for each in (subnets, parameters)] == [["description"], ["family"]]
    nodes = server.one("aws_elasticache_replication_group", "prefect_valkey_nodes")
    together = " ".join([server.json["locals"]["prefect_database_family"], nodes["node_type"], nodes["engine_version"]])
    return evaluate(together, description=evaluate(subnets["description"]), family=parameters["family"]).split()


@pytest.mark.parametrize(
    ("region", "stored", "expected"),
    [
        ("eu-west-1", {}, ["db.t3", "cache.t4g.small", "9.0"]),
        ("me-south-1", {}, ["db.t3", "cache.t3.small", "9.0"]),
        ("eu-west-1", DEPLOYED, ["db.t4g", "cache.t4g.small", "8.1"]),
        ("ca-west-1", DEPLOYED, ["db.t3", "cache.t4g.small", "8.1"]),
    ],
)
def test_defaults_exist_in_the_region_and_a_deployed_server_keeps_its_own(
    synthesized, tmp_path, region, stored, expected
):
    assert chosen(synthesized(stacks.own_server), tmp_path, region, **stored) == expected


def test_sandbox_has_the_valkey_that_a_new_server_gets(synthesized, tmp_path):
    version = chosen(synthesized(stacks.own_server), tmp_path, "eu-west-1")[-1]
    assert f" v={version}." in subprocess.check_output([TOOLS / "conda/bin/valkey-server", "--version"], text=True)
