import os

import pytest

from sandbox.local import TOOLS


@pytest.fixture(scope="package")
def sandbox(sandboxes):
    return sandboxes.open("compatibility", prefect_program=TOOLS / "oldest" / "bin" / "prefect")


@pytest.fixture(scope="module")
def with_prefect_aws(tmp_path_factory):
    """The oldest image has the prefect-aws of its time, and borrows what that needs from the default image."""
    folder = tmp_path_factory.mktemp("packages")
    (own,), (default,) = ((TOOLS / name).glob("lib/python*/site-packages") for name in ("oldest", "sandbox"))
    for package in default.iterdir():
        if not (own / package.name).exists() and package.suffix != ".dist-info":
            (folder / package.name).symlink_to(package)
    return {"PYTHONPATH": os.pathsep.join([str(TOOLS / "oldest-aws"), str(folder)])}
