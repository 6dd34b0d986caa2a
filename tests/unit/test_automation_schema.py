"""Synth refuses the automations that Prefect's models would, or would change, and no others."""

from copy import deepcopy
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdktf_prefect_ecs import Automation, ConfigurationError
from cdktf_prefect_ecs.contract.requests import DesiredAutomation
from cdktf_prefect_ecs.contract.settings import StoredAutomation
from cdktf_prefect_ecs.controller.provision.automations import _validated
from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.orchestration.standby import submission_automations
from scripts import generate_automation_schema

EVENT = {"type": "event", "posture": "Proactive", "expect": ["prefect.flow-run.*"], "threshold": 1, "within": 7200}
ID = "7f1a0000-0000-4000-8000-000000000000"
CANCEL = {"type": "cancel-flow-run"}
GOOD = {
    "trigger": {
        "type": "compound",
        "require": "any",
        "within": "PT1H",
        "triggers": [
            EVENT | {"match": {"prefect.resource.id": ["a", "b"]}},
            {"expect": ["c"], "match_related": [{"a": "b"}]},
        ],
    },
    "actions": [
        {"type": "change-flow-run-state", "state": "CRASHED", "force": True, "message": None},
        {"type": "run-deployment", "deployment_id": ID, "parameters": {"any": {"thing": 1}}},
        {"type": "send-notification", "block_document_id": ID, "body": "{{ flow_run.name }}"},
    ],
}


def test_schema_is_that_of_the_installed_prefect():
    written = generate_automation_schema.SCHEMA.read_text(encoding="utf-8")
    assert written == generate_automation_schema.text(), "Run `python -m scripts.generate_automation_schema`."


@pytest.mark.parametrize(
    ("trigger", "action", "message"),
    [
        (
            EVENT,
            {"type": "cancel-flowrun"},
            "actions[0].type cannot be 'cancel-flowrun'. Did you mean 'cancel-flow-run'?",
        ),
        (EVENT | {"treshold": 2}, CANCEL, "trigger has no field 'treshold'. Did you mean 'threshold'?"),
        (EVENT | {"posture": "late"}, CANCEL, "trigger.posture cannot be 'late'. Use one of Proactive, Reactive."),
        (EVENT | {"expect": "prefect.flow-run.*"}, CANCEL, "trigger.expect must be a list."),
        (EVENT, {"type": "change-flow-run-state"}, "actions[0] needs 'state'."),
        (
            EVENT,
            {"type": "change-flow-run-state", "state": "Crashed"},
            "actions[0].state cannot be 'Crashed'. Did you mean 'CRASHED'?",
        ),
        ({"expect": ["a"]}, CANCEL, "trigger needs 'type'."),
        (
            {"type": "sequence", "triggers": [EVENT, EVENT | {"afterr": []}]},
            CANCEL,
            "trigger.triggers[1] has no field 'afterr'. Did you mean 'after'?",
        ),
    ],
)
def test_wrong_field_is_named_and_nothing_else_is(trigger, action, message):
    with pytest.raises(ConfigurationError) as refusal:
        Automation("late", trigger=trigger, actions=[action])
    assert str(refusal.value) == f"Automation 'late': {message}"


def test_standby_and_references_pass():
    for automation in submission_automations("etl", {"a": 2}, takeover_seconds=300).values():
        assert asdict(Automation(**asdict(automation))) == asdict(automation)
    action = {"type": "change-flow-run-state", "state": "${TfToken[TOKEN.1]}"}
    assert Automation("late", trigger=EVENT, actions=[action]).actions == [action]


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def controller_takes(parts):
    unset = {"actions_on_trigger": (), "actions_on_resolve": (), "description": "", "enabled": True, "adopt": False}
    try:
        _validated("owner", DesiredAutomation(name="a", automation=StoredAutomation(name="a", **parts, **unset)))
    except OperationError:
        return False
    return True


def synth_takes(parts):
    try:
        Automation("a", **parts)
    except ConfigurationError:
        return False
    return True


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([path for path in places(GOOD) if len(path) > 1 and path[-1] != "type"]),
    st.sampled_from([None, True, "true", 0, 1, 2.0, "2", "all", "PT30S", "text", ["text"], {"a": "b"}, ID]),
)
def test_synth_takes_whatever_value_prefect_takes(path, value):
    parts = holder = deepcopy(GOOD)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    assert synth_takes(parts) or not controller_takes(parts)


def test_both_take_the_original():
    assert (synth_takes(GOOD), controller_takes(GOOD)) == (True, True)
