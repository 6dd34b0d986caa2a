"""Judges the calls of all the drills before it, which reach the ones that only a fault brings about."""

import pytest

from sandbox.drills.catalogue import DRILLS
from sandbox.drills.setups import OURS
from tests import iam, role_calls
from tests.helpers import NAME

pytestmark = pytest.mark.heavy

DRILL_THAT_CALLS = {
    "ecs:StopTask": "reply-lost",
    "autoscaling:TerminateInstanceInAutoScalingGroup": "agent-disconnected",
}


def test_every_call_made_under_faults_is_allowed(arena):
    def controllers_actions():
        return {
            each.action for each in role_calls.attempts(arena.sandbox) if each.role.startswith(f"{NAME}-controller")
        }

    for action, drill in DRILL_THAT_CALLS.items():
        if action not in controllers_actions():
            DRILLS[drill].play(arena, OURS)
    assert controllers_actions() >= set(DRILL_THAT_CALLS)
    policies = iam.deployed_policies(arena.sandbox.aws("iam"))
    assert iam.not_allowed(policies, role_calls.attempts(arena.sandbox)) == []
