"""Terraform plans from the configuration alone, so machines that synthesize the same one plan the same."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from sandbox.local import ROOT

pytestmark = pytest.mark.toolchain

SYNTH = """
import sys, cdktf_prefect_ecs
from cdktf import App
from tests.synth import stacks
assert cdktf_prefect_ecs.__file__.startswith(sys.argv[1])
for build in (stacks.production, stacks.private_server):
    app = App(outdir=f"{sys.argv[2]}/{build.__name__}")
    build(app)
    app.synth()
"""


def synthesize(checkout, outdir, *, umask, **settings):
    outdir.mkdir()
    paths = os.pathsep.join([str(checkout / "constructs"), str(checkout)])
    command = [sys.executable, "-c", SYNTH, str(checkout), str(outdir)]
    subprocess.run(command, cwd=checkout, env={**os.environ, "PYTHONPATH": paths, **settings}, umask=umask, check=True)
    return outdir


def configurations(outdir):
    found = {path.relative_to(outdir): json.loads(path.read_text()) for path in outdir.glob("*/stacks/*/cdk.tf.json")}
    assert len(found) == 2
    for each in found.values():
        # A local state's place is not part of a plan.
        each["terraform"]["backend"].pop("local", None)
    return found


def packaged(outdir, name):
    path = min(outdir.glob(f"production/stacks/*/assets/*/*/{name}.zip"))
    with zipfile.ZipFile(path) as archive:
        return {(entry.filename, entry.external_attr, entry.date_time) for entry in archive.infolist()}


def test_another_machine_synthesizes_the_same_stacks(tmp_path):
    other = tmp_path / "another checkout"
    for folder in ("constructs", "stacks", "tests"):
        shutil.copytree(ROOT / folder, other / folder, ignore=shutil.ignore_patterns("__pycache__"))
    package = other / "constructs" / "cdktf_prefect_ecs"
    for path in [*package.rglob("*.py"), *package.rglob("*.lock")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    # What macOS and Emacs leave beside a source file.
    (package / "spec" / "._pool.py").write_bytes(b"\0\5\26\7\xff")
    (package / "spec" / ".#pool.py").symlink_to("user@host.1")

    here = synthesize(ROOT, tmp_path / "here", umask=0o022, PYTHONHASHSEED="1", TZ="UTC")
    there = synthesize(
        other,
        tmp_path / "there",
        umask=0o077,
        PYTHONHASHSEED="2",
        TZ="Pacific/Auckland",
        LC_ALL="C",
        # Empty, so the layer is built anew, from the wheels that `make setup` downloaded.
        PREFECT_ECS_CACHE_DIR=str(tmp_path / "cache"),
        UV_CACHE_DIR=str(ROOT / ".tools" / "cache" / "uv"),
        UV_OFFLINE="1",
    )
    assert configurations(there) == configurations(here)
    assert packaged(there, "code") == packaged(here, "code")
    assert packaged(there, "layer") == packaged(here, "layer")
