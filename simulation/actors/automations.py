"""Prefect's triggers and actions. It runs whatever automations the server holds, late and sometimes twice."""

from collections import Counter
from fnmatch import fnmatchcase
from functools import partial

from simulation.prefect_model.records import Json, Run, state
from simulation.world import World

_Bucket = tuple[str, str, str]
"""An automation, its trigger and a resource."""


class Automations:
    def __init__(self, world: World) -> None:
        self._world, self._clock, self._server = world, world.clock, world.server
        self._counts: Counter[_Bucket] = Counter()
        self._lags = iter(world.schedule.automation_lags)
        world.server.on_state.append(self._hear_state)
        world.server.on_event.append(self._hear)

    def _hear_state(self, run: Run, author: str) -> None:
        # Ours all ask for a related work pool, which a subflow lacks.
        if run.deployment:
            resource = {
                "prefect.resource.id": f"prefect.flow-run.{run.id}",
                "prefect.state-message": run.state["message"] or "",
                "prefect.run-count": str(run.run_count),
            }
            self._hear(f"prefect.flow-run.{run.state['name']}", resource)

    def _hear(self, event: str, resource: Json) -> None:
        for id, automation in self._server.automations.items():
            trigger, key = automation["trigger"], (id, automation["trigger"]["id"], resource["prefect.resource.id"])
            if not automation["enabled"] or not all(
                _matches(resource.get(label, ""), patterns) for label, patterns in trigger["match"].items()
            ):
                continue
            is_expected = _matches(event, trigger["expect"])
            self._counts[key] += is_expected
            if trigger["posture"] == "Reactive":
                if is_expected and self._counts[key] == trigger["threshold"]:
                    self._fire(automation, key[2])
            elif _matches(event, trigger.get("after") or trigger["expect"]):
                self._clock.after(trigger["within"] + 3, partial(self._check_silence, key, self._counts[key]))

    def _check_silence(self, key: _Bucket, count: int) -> None:
        automation = self._server.automations[key[0]]
        if self._counts[key] != count or not automation["enabled"] or automation["trigger"]["id"] != key[1]:
            return
        if self._world.has("prefect-away"):
            self._clock.after(10, partial(self._check_silence, key, count))
        else:
            self._fire(automation, key[2])

    def _fire(self, automation: Json, resource: str) -> None:
        is_takeover = automation["actions"][0]["type"] == "resume-automation"
        lags = (1,) if is_takeover else next(self._lags, (1,))
        self._world.note(f"the automation '{automation['name']}' fires", "a takeover" if is_takeover else None)
        self._world.covered["a late or repeated action"] += len(lags) > 1 or lags[0] > 1
        for lag in lags:
            self._clock.spawn(self._act, automation, resource.rpartition(".")[2], after=lag)

    def _act(self, automation: Json, run_id: str) -> None:
        for action in automation["actions"]:
            self._clock.sleep(0.05)
            self._world.wait_out("prefect-away")
            answer = partial(self._server.answer, "an automation")
            if action["type"] == "resume-automation":
                answer("PATCH", f"/automations/{action['automation_id']}", {"enabled": True})
                event = {"event": "prefect.automation.action.executed", "occurred": self._clock.stamp()}
                resource = {"prefect.resource.id": f"prefect.automation.{automation['id']}"}
                answer("POST", "/events", [event | {"resource": resource}])
            elif action["type"] == "change-flow-run-state":
                new = state(action["state"], action.get("name"), action.get("message"))
                answer("POST", f"/flow_runs/{run_id}/set_state", {"state": new, "force": action.get("force", False)})
            else:
                raise NotImplementedError(action["type"])


def _matches(value: str, patterns: str | list[str]) -> bool:
    return any(fnmatchcase(value, each) for each in ([patterns] if isinstance(patterns, str) else patterns))
