import pytest

from sandbox.drills.installation import deploy
from sandbox.drills.plan import AHEAD, MIXED, NARROW, OVERFLOW, SPOT_OVERFLOW
from tests import iam, role_calls
from tests.installations import own_group, tool_of

_POOLS = pytest.StashKey[list]()
_POOLS_OF_GROUP = {"mixed": [MIXED], "ahead": [AHEAD, NARROW], "overflow": [OVERFLOW, SPOT_OVERFLOW]}
_POOLS_OF_GROUP[None] = [pool for pools in _POOLS_OF_GROUP.values() for pool in pools]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.config.stash[_POOLS] = _POOLS_OF_GROUP[own_group(item)]


@pytest.fixture(scope="package")
def installation(sandboxes, pytestconfig):
    return deploy(sandboxes.open("capacity", postgres=True), pytestconfig.stash[_POOLS])


@pytest.fixture(scope="package")
def tool(installation):
    return tool_of(installation)


@pytest.fixture
def allowed_actions(installation):
    """What the installation's roles have called so far. It fails if their policies do not allow all of that."""

    def judge():
        attempts = role_calls.attempts(installation.sandbox, installation.name)
        assert iam.not_allowed(iam.deployed_policies(installation.sandbox.aws("iam")), attempts) == []
        return {(each.role, each.action) for each in attempts}

    return judge
