"""A container that GuardDuty adds changes no verdict on a task."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from cdktf_prefect_ecs.cli.main import main
from cdktf_prefect_ecs.clients.tasks import Task
from cdktf_prefect_ecs.controller.recovery.decisions import decide
from cdktf_prefect_ecs.controller.server.migration import migrate
from cdktf_prefect_ecs.failures.facts import Facts
from tests.unit import test_server_steps as steps
from tests.unit.test_verdicts import VERDICTS, told

aws = steps.aws
NAME = "aws-guardduty-agent-fvrSt"
AGENTS = {
    "refused": {"name": NAME, "image": "agent", "reason": "CannotPullContainerError: unexpected status 403 Forbidden"},
    "killed": {"name": NAME, "image": "agent", "exitCode": 137},
    "out of memory": {"name": NAME, "exitCode": 137, "reason": "OutOfMemoryError: Container killed"},
}
each_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)


def with_agent(task, agent):
    return {**task, "containers": [agent, *task.get("containers", [])]}


@each_agent
def test_no_recovery_decision_changes(agent):
    def changed(agent):
        verdicts = {
            name: decide(replace(seen, tasks=[Task(with_agent(task.described, agent)) for task in seen.tasks]))
            for name, (seen, _) in VERDICTS.items()
        }
        return [name for name, (seen, _) in VERDICTS.items() if told(verdicts[name]) != told(decide(seen))]

    assert changed(agent) == []
    assert changed(agent | {"name": "a-declared-sidecar"})


@each_agent
def test_migration_is_judged_by_its_own_container(aws, agent):
    ecs, (ended,) = aws.stub["ecs"], steps.task("STOPPED", exitCode=0)["tasks"]
    ecs.add_response("describe_services", {"services": []})
    ecs.add_response("list_tasks", {"taskArns": []})
    ecs.add_response("run_task", steps.task("PROVISIONING"))
    ecs.add_response("describe_tasks", {"tasks": [with_agent(ended, agent)]})
    assert migrate(aws, steps.MIGRATION, deadline=steps.soon()) == "migrated"


@each_agent
def test_diagnose_names_the_flow_s_own_failure_and_image(agent):
    own = {"name": "prefect", "image": "flows:1", "exitCode": 2}
    task = with_agent({"lastStatus": "STOPPED", "stopCode": "EssentialContainerExited", "containers": [own]}, agent)
    said = CliRunner().invoke(main, ["diagnose", "-"], input=json.dumps({"tasks": [task]})).output
    assert ("container.exited" in said, "exit code 2" in said, "image.auth" in said) == (True, True, False), said
    assert Facts.of_task(task).image == "flows:1"
