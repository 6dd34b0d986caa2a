"""Real flows on the oldest Prefect that is supported, against the oldest server."""

import json
import os

import pytest
from prefect.states import Scheduled

from cdktf_prefect_ecs.clients.store import Store
from cdktf_prefect_ecs.spec.versions import OLDEST_IMAGE, OLDEST_SERVER
from sandbox import runs
from sandbox.drills.workers import edited_worker
from sandbox.local import TOOLS
from sandbox.processes import wait_for
from sandbox.project import Project
from tests.helpers import cli
from tests.ledger import Ledger

pytestmark = pytest.mark.sandbox

POOL = "oldest"
OLDEST_BIN = TOOLS / "oldest" / "bin"
# The sandbox's containers are processes, so a PATH stands for an image.
IMAGE = {"PATH": os.pathsep.join([str(OLDEST_BIN), os.defpath])}


@pytest.fixture(scope="module")
def project(sandbox):
    project = Project(sandbox, name=POOL, stack=POOL, app="tests.apps.one_pool")
    project.deploy().require_success()
    return project


@pytest.fixture(scope="module")
def client(sandbox, project):
    with sandbox.prefect() as client:
        assert client.api_version() == str(OLDEST_SERVER)
        yield client


@pytest.fixture(scope="module")
def ledger(sandbox, client):
    return Ledger(client, sandbox.folder)


def ending_of(sandbox, client, run):
    def ended():
        sandbox.aws("lambda").invoke(FunctionName=f"{POOL}-controller", Payload='{"sweep":true}')
        return runs.has_ended(found := client.read_flow_run(run)) and found.state_name

    return wait_for("the run to end", ended, seconds=240, interval=5)


def claims_of(client, run):
    return client.filter_flow_run_input(run, key_prefix="claim-", limit=10, exclude_keys=set())


def was_a_task_turned_away(folder):
    return any("this task is not needed" in log.read_text() for log in folder.glob("tasks/*/output.log"))


def test_flow_takes_a_claim_sends_heartbeats_and_completes(sandbox, client, ledger):
    go_on = sandbox.folder / "go-on"
    run = ledger.submit("succeeds", POOL, env=IMAGE | {"UNTIL": str(go_on)})
    heartbeats = {"event": {"name": ["prefect.flow-run.heartbeat"]}, "resource": {"id": [f"prefect.flow-run.{run}"]}}
    wait_for(
        "a heartbeat", lambda: client.request("POST", "/events/filter", json={"filter": heartbeats}).json()["total"]
    )
    go_on.touch()
    assert ending_of(sandbox, client, run) == "Completed"
    assert ledger.beginnings(run) == [str(OLDEST_IMAGE)]
    assert len(claims_of(client, run)) == 1


def test_run_with_two_tasks_begins_once(sandbox, client, ledger):
    go_on = sandbox.folder / "doubled"
    run = ledger.submit("doubled", POOL, env=IMAGE | {"UNTIL": str(go_on)})
    wait_for("the flow to begin", lambda: ledger.beginnings(run))
    (store := Store(sandbox.aws("dynamodb"), POOL)).suspend(seconds=600)
    client.set_flow_run_state(run, Scheduled(name="InfrastructureRetry"))
    wait_for("the second task to be turned away", lambda: was_a_task_turned_away(sandbox.folder))
    store.suspend(seconds=0)
    go_on.touch()
    assert ending_of(sandbox, client, run) == "Completed"
    ecs = sandbox.aws("ecs")
    wait_for("the tasks to end", lambda: len(ecs.list_tasks(cluster=POOL)["taskArns"]) == 1)
    assert ledger.beginnings(run) == [str(OLDEST_IMAGE)]


def test_flow_that_raises_after_a_retried_start_begins_once(sandbox, client, ledger):
    ecs = sandbox.aws("ecs")
    before = set(ecs.list_tasks(cluster=POOL)["taskArns"])
    run = ledger.submit("raises", POOL, flow="fail", env=IMAGE)
    (task,) = wait_for("its task", lambda: set(ecs.list_tasks(cluster=POOL)["taskArns"]) - before, interval=0.2)
    sandbox.control("interrupt", task=task)
    assert ending_of(sandbox, client, run) == "Failed"
    assert "InfrastructureRetry" in [state.name for state in client.read_flow_run_states(run)]
    assert ledger.beginnings(run) == [str(OLDEST_IMAGE)]


@pytest.fixture
def set_faults(sandbox):
    yield lambda **faults: sandbox.set_faults(POOL, **faults)
    sandbox.set_faults(POOL)


def test_worker_on_the_oldest_prefect_holds_a_refused_run_and_starts_it_later(
    sandbox, client, ledger, with_prefect_aws, set_faults
):
    def use_oldest(worker):
        worker["environment"] += [{"name": name, "value": value} for name, value in (IMAGE | with_prefect_aws).items()]

    with edited_worker(sandbox.aws("ecs"), POOL, POOL, use_oldest):
        set_faults(fargate_unavailable=True)
        run = ledger.submit("refused", POOL, env=IMAGE)
        wait_for("the refusal", lambda: len(client.read_flow_run_states(run)) > 3)
        set_faults()
        assert ending_of(sandbox, client, run) == "Completed"
    assert "Crashed" not in [state.name for state in client.read_flow_run_states(run)]
    logs = [log.read_text() for log in sandbox.folder.glob("tasks/*/output.log")]
    assert any("oldest-aws/prefect_aws" in log and "Capacity is unavailable" in log for log in logs)


def test_doctor_accepts_the_server_and_its_canary_finds_claims_working(sandbox, project):
    result = cli(project, "doctor", POOL, "--canary", "--json", PREFECT_API_AUTH_STRING=sandbox.auth_string)
    results = json.loads(result.stdout)["results"]
    assert [each["status"] for each in results if each["check"] in ("Prefect server", "Canary")] == ["ok"] * 3
    # The default worker image is newer than this server.
    assert {each["status"] for each in results if each["check"] == "Prefect versions"} == {"warning"}
