import pytest

from sandbox.drills.arena import open_arena


@pytest.fixture(scope="package")
def arena(tmp_path_factory):
    with open_arena(tmp_path_factory.mktemp("drills")) as opened:
        yield opened
