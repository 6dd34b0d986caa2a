"""Caches each release's controller dependencies, so that a test which deploys it needs no package index."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.released.records import RELEASES, check_out

BUILD = "from cdktf_prefect_ecs.orchestration.package import dependency_layer; dependency_layer()"

if __name__ == "__main__":
    for release in RELEASES:
        # A shallow clone lacks the release, and its tests skip.
        with tempfile.TemporaryDirectory() as folder, suppress(pytest.skip.Exception):
            subprocess.run(
                [sys.executable, "-c", BUILD], cwd=check_out(Path(folder), release) / "constructs", check=True
            )
