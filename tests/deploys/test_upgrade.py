"""Each release is deployed, given runs in every condition, and upgraded to the checkout."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sandbox import runs
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.processes import wait_for
from sandbox.project import Project
from tests.helpers import addresses, destroyed_by, repository_of
from tests.ledger import Ledger
from tests.released.records import FIRST, RELEASES, check_out, pinned, using, write_records

pytestmark = pytest.mark.sandbox

# Each run's state under the release, its last state, and how often its code begins.
EXPECTED = {
    "running": ("Running", "Completed", 1),
    "running-then-killed": ("Running", "TaskStopped", 1),
    "waiting": ("Scheduled", "Completed", 1),
    "waiting-with-null-command": ("Scheduled", "Completed", 1),
    "held-after-refusal": ("AwaitingCapacity", "Completed", 1),
    "held-after-refusal-raises": ("AwaitingCapacity", "Failed", 1),
    "held-after-stop": ("AwaitingRestart", "Completed", 1),
    "held-after-stop-raises": ("AwaitingRestart", "Failed", 1),
    "ended-unstarted": ("FailedToStart", "FailedToStart", 0),
    "ended-started": ("TaskStopped", "TaskStopped", 1),
}
# The items that a person's commands, and an invocation that Lambda killed, leave in the table.
LEAVE_ITEMS = """
import os, sys, time, boto3
from cdktf_prefect_ecs.{records} import RemovalOverride
from cdktf_prefect_ecs.{store} import Store
store = Store(boto3.client("dynamodb", region_name=os.environ["AWS_REGION"]), "{release.installation}")
seconds = int(sys.argv[1])
store.suspend(seconds=seconds)
store.allow_removal(RemovalOverride(without_prefect=True), seconds=seconds)
if seconds:
    with store.lock("limit/tag:warehouse{release.suffix}", until=time.time() + 10):
        os._exit(0)
"""
MODULES = {
    "e280346": {"records": "controller.store", "store": "controller.store"},
    "f3b2266": {"records": "contract.records", "store": "clients.store"},
}


@pytest.fixture(
    scope="module", params=[pytest.param(each, marks=pytest.mark.group(each.commit)) for each in RELEASES], ids=str
)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def upgrade(release, sandbox, tmp_path_factory):
    library = check_out(tmp_path_factory.mktemp("release"), release)
    leave_items = [sys.executable, "-c", LEAVE_ITEMS.format(release=release, **MODULES[release.commit])]
    with sandbox.prefect() as client:
        project = Project(sandbox, name=release.commit, stack=f"production{release.suffix}", app="tests.apps.upgraded")
        project.environment["NAME_SUFFIX"] = release.suffix
        scenario = Scenario(sandbox, client, release, project.folder)
        # Its holds outlast the test, so that they are still there when the upgrade begins.
        with using(project, library, RETRY_DELAY="1800"):
            project.deploy().require_success()
            scenario.leave_runs()
            # DynamoDB may delete an item as soon as it expires, so they lapse only after they are recorded.
            subprocess.run([*leave_items, "600"], env=project.environment, check=True)
            write_records(project.folder / "records", release, sandbox, project, client, scenario.ids)
            subprocess.run([*leave_items, "0"], env=project.environment, check=True)
        before, objects = scenario.states(), scenario.prefect_objects()
        project.environment["RETRY_DELAY"] = "18"
        changes = project.plan()
        project.deploy().require_success()
        scenario.let_runs_end()
        yield SimpleNamespace(project=project, scenario=scenario, before=before, objects=objects, changes=changes)


class Scenario:
    def __init__(self, sandbox, client, release, folder):
        self.sandbox, self.client, self.ids = sandbox, client, {}
        self.name, self._suffix = release.installation, release.suffix
        self.ledger, self._go_on = Ledger(client, folder), folder / "go-on"
        self._ecs = sandbox.aws("ecs")

    def leave_runs(self):
        stand_in = self.sandbox.push(repository := repository_of(self.name), STAND_IN_TAG)
        endless = {"image": stand_in, "env": {"STAND_IN_SECONDS": "3600"}}
        self._submit("running", "ec2", queue="narrow", env={"UNTIL": str(self._go_on)})
        self._submit("running-then-killed", "fargate", **endless)
        self._submit("ended-started", "fargate", **endless)
        self._submit("ended-unstarted", "fargate", image=f"{repository}:never-pushed")
        for name, flow in (("held-after-stop", "succeed"), ("held-after-stop-raises", "fail")):
            self._submit(name, "fargate", flow=flow)
            self.sandbox.control("interrupt", task=self._task_of(name))
        wait_for("a run to begin", lambda: self.ledger.beginnings(self.ids["ended-started"]))
        self.sandbox.control("kill", task=self._task_of("ended-started"))
        self._wait_until_as_expected()

        self._submit("waiting", "ec2", queue="narrow", image=stand_in)
        self._submit("waiting-with-null-command", "ec2", queue="narrow", command=None)
        self.sandbox.set_faults(self.name, fargate_unavailable=True)
        self._submit("held-after-refusal", "fargate", image=stand_in)
        self._submit("held-after-refusal-raises", "fargate", flow="fail")
        self._wait_until_as_expected()
        self.sweep()
        self.sandbox.set_faults(self.name)

    def let_runs_end(self):
        assert self.states()["running"] == self.states()["running-then-killed"] == "Running"
        self._go_on.touch()
        self.sandbox.control("kill", task=self._task_of("running-then-killed"))

        def have_ended():
            self.sweep()
            ended = runs.read_runs(self.client, list(self.ids.values()))
            return all(map(runs.has_ended, ended)) and not self._flow_tasks()

        wait_for("the runs and their tasks to end", have_ended, seconds=300, interval=5)
        self.last_sweep = self.sweep()

    def states(self):
        found = {run.id: run.state_name for run in runs.read_runs(self.client, list(self.ids.values()))}
        return {name: "Scheduled" if found[id] == "Late" else found[id] for name, id in self.ids.items()}

    def prefect_objects(self):
        pools = [self.client.read_work_pool(name + self._suffix) for name in ("fargate", "ec2")]
        queues = [queue for pool in pools for queue in self.client.read_work_queues(pool.name)]
        limit = self.client.read_global_concurrency_limit_by_name(f"tag:warehouse{self._suffix}")
        return {(each.name, each.id) for each in (*pools, *queues, limit, *self.automations())}

    def automations(self):
        return [each for each in self.client.read_automations() if each.name.startswith(f"{self.name}: ")]

    def sweep(self):
        reply = self.sandbox.aws("lambda").invoke(FunctionName=f"{self.name}-controller", Payload='{"sweep":true}')
        return json.load(reply["Payload"])

    def _submit(self, name, pool, **more):
        self.ids[name] = self.ledger.submit(name + self._suffix, pool + self._suffix, **more)

    def _wait_until_as_expected(self):
        wanted = {name: EXPECTED[name][0] for name in self.ids}
        wait_for(f"the runs to be {wanted}", lambda: self.states() == wanted, interval=1)

    def _flow_tasks(self):
        arns = self._ecs.list_tasks(cluster=self.name)["taskArns"]
        tasks = self._ecs.describe_tasks(cluster=self.name, tasks=arns, include=["TAGS"])["tasks"] if arns else []
        return {
            tag["value"]: task["taskArn"]
            for task in tasks
            for tag in task["tags"]
            if tag["key"] == "prefect.io/flow-run-id"
        }

    def _task_of(self, name):
        return wait_for(f"a task for {name}", lambda: self._flow_tasks().get(str(self.ids[name])), interval=0.2)


def test_release_leaves_runs_running_held_waiting_and_ended(upgrade):
    assert upgrade.before == {name: before for name, (before, _, _) in EXPECTED.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_run_ends_as_its_code_earned_and_begins_at_most_once(upgrade, name):
    scenario = upgrade.scenario
    assert (scenario.states()[name], len(scenario.ledger.beginnings(scenario.ids[name]))) == EXPECTED[name][1:]


def test_nothing_that_holds_data_is_destroyed_or_replaced(upgrade):
    assert upgrade.changes
    assert [each for each in destroyed_by(upgrade.changes) if "_retries_hold-" not in each] == []


def test_prefect_objects_keep_their_ids(upgrade):
    gone = upgrade.objects - upgrade.scenario.prefect_objects()
    assert [name for name, _ in gone if "hold failed submission" not in name] == []


def test_retry_automations_are_the_standby(upgrade, release):
    name = release.installation
    automations = {each.name: each for each in upgrade.scenario.automations()}
    assert {name: each.enabled for name, each in automations.items()} == {
        f"{name}: {role}": True for role in ("take over from the controller", "release held runs")
    }
    assert automations[f"{name}: release held runs"].trigger.expect == {"prefect.flow-run.Unattended"}


def test_runs_have_claims_unless_they_began_under_a_release_without_them(upgrade, release):
    scenario = upgrade.scenario
    claimed = {
        name
        for name, id in scenario.ids.items()
        for each in scenario.client.filter_flow_run_input(id, key_prefix="claim-", limit=100, exclude_keys=set())
        if json.loads(each.value).get("task")
    }
    begun = {name for name, (_, _, beginnings) in EXPECTED.items() if beginnings}
    assert claimed == {name for name in begun if release != FIRST or name.startswith(("held", "waiting"))}


def test_controller_sweeps_and_finds_nothing_to_repair(upgrade, release):
    result = upgrade.scenario.last_sweep
    assert set(result["pools"]) == {f"fargate{release.suffix}", f"ec2{release.suffix}"}
    assert set(result["objects"].values()) <= {"unchanged", "busy"}


def test_plan_is_empty_afterwards(upgrade):
    assert addresses(upgrade.project.plan()) == {}


def test_pinned_records_are_those_that_the_release_writes(upgrade, release):
    def kinds(table):
        return {(item["key"]["S"].partition("/")[0], *sorted(item)) for item in table}

    def written(name):
        return json.loads((upgrade.project.folder / "records" / f"{name}.json").read_text())

    assert kinds(written("table")) == kinds(pinned("table", release))
    assert written("invocations").keys() == pinned("invocations", release).keys()
    assert written("runs").keys() == pinned("runs", release).keys()
