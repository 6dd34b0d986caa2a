"""Hands the retries of failed submissions to the automations when the controller falls silent, and takes them back."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from cdktf_prefect_ecs.controller import automations
from cdktf_prefect_ecs.controller.watched_pool import now
from cdktf_prefect_ecs.controller.workspace import Workspace
from cdktf_prefect_ecs.spec.requests import DesiredAutomation
from cdktf_prefect_ecs.spec.retries import SWEPT, controller_resource

_EVENTS_KEPT = timedelta(days=7)


def take_back(workspace: Workspace, takeover: DesiredAutomation, deployment: str) -> None:
    """Tell the takeover automation that the controller is at work, and undo what it did meanwhile.

    Without a takeover nothing is switched, so an automation that a person switched on stays on.
    """
    event = {"id": str(uuid.uuid4()), "occurred": now().isoformat(), "event": SWEPT}
    workspace.client.request("POST", "/events", json=[event | {"resource": controller_resource(deployment)}])
    if acted_at := _last_action(workspace):
        for id in automations.ids_of(workspace, takeover.resumes):
            automations.switch_off(workspace.client, uuid.UUID(id))
        workspace.remember(taken_back=(acted_at + timedelta(milliseconds=1)).timestamp())
        print(json.dumps({"standby": "off", "took_over": acted_at.isoformat()}))


def _last_action(workspace: Workspace) -> datetime | None:
    """When the takeover last switched an automation on, unless that has been undone. A busy server does it late."""
    since = max(datetime.fromtimestamp(workspace.recall("taken_back") or 0, UTC), now() - _EVENTS_KEPT)
    wanted = {
        "occurred": {"since": since.isoformat(), "until": now().isoformat()},
        "event": {"name": ["prefect.automation.action.executed"]},
        "resource": {"id": [f"prefect.automation.{workspace.recall('id')}"]},
        "order": "DESC",
    }
    events = workspace.client.request("POST", "/events/filter", json={"filter": wanted, "limit": 1}).json()["events"]
    return datetime.fromisoformat(events[0]["occurred"]) if events else None
