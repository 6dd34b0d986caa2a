from functools import cache

import pytest
from cdktf import App

from tests.synth import stacks


@pytest.fixture(scope="package")
def synthesized(tmp_path_factory):
    return cache(lambda build: stacks.Configuration(build, tmp_path_factory.mktemp("synth")))


@pytest.fixture
def production(synthesized):
    return synthesized(stacks.production)


@pytest.fixture
def private(synthesized):
    return synthesized(stacks.private_server)


@pytest.fixture
def stack(tmp_path):
    return stacks.new_stack(App(outdir=str(tmp_path)))
