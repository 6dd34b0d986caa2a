"""`retry --since` leaves the runs of other teams alone."""

import pytest
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.states import Crashed, Pending

from cdktf_prefect_ecs.cli import retry_pools
from tests.deployed.local_controller import LocalController
from tests.deployed.on_call import OnCall

pytestmark = [pytest.mark.sandbox, pytest.mark.group("on-call")]

RETRY = ("retry", "--since", "1h", "--cause", "*", "--yes")


@pytest.fixture
def neighbour(on_call, sandbox, client, monkeypatch):
    """Another installation in the workspace, on the same cluster. Each has a crashed run."""
    other = OnCall(LocalController(sandbox, monkeypatch), client)
    other.controller.cluster_arn = on_call.controller.cluster_arn
    for each in (on_call, other):
        each.deploy()
        each.crashed = each.through(each.due(each.deployment()), Pending(), Crashed(message="No room"))
    return other


def test_several_owners_are_named_and_only_the_chosen_one_s_runs_are_rerun(on_call, neighbour):
    for options in ((), ("--cluster", on_call.name)):
        refused = on_call.run(*RETRY, *options)
        assert (refused.exit_code, on_call.name in refused.output, neighbour.name in refused.output) == (2, True, True)
    assert "no such pool" in on_call.run(*RETRY, "--installation", on_call.name, "--pool", neighbour.name).output
    assert (on_call.poll(), neighbour.poll()) == ([], [])
    on_call.run(*RETRY, "--installation", on_call.name, "--cluster", on_call.name)
    assert (on_call.poll(), neighbour.poll()) == ([on_call.crashed.id], [])
    on_call.run(*RETRY, "--pool", neighbour.name)
    assert neighbour.poll() == [neighbour.crashed.id]


def test_the_only_installation_is_the_default_though_the_workspace_has_other_pools(on_call, neighbour, monkeypatch):
    # As if the neighbour were in another account. The tests share this one.
    monkeypatch.setattr(retry_pools, "deployed_names", lambda _: [on_call.name])
    on_call.run(*RETRY)
    assert (on_call.poll(), neighbour.poll()) == ([on_call.crashed.id], [])


def test_a_pool_that_the_library_did_not_make_is_another_owner(on_call, client):
    on_call.deploy()
    assert on_call.run(*RETRY, "--cluster", on_call.name).exit_code == 0
    template, name = (
        {"job_configuration": {"cluster": on_call.name}, "variables": {"properties": {}}},
        f"{on_call.name}-theirs",
    )
    client.create_work_pool(WorkPoolCreate(name=name, type="ecs", base_job_template=template))
    assert f"--installation {on_call.name}, --pool {name}." in on_call.run(*RETRY, "--cluster", on_call.name).output
