"""The real code that carries a flow through an outage, between the model of Prefect's client and the network."""

import json
from typing import Any

from cdktf_prefect_ecs.flow_task import outages
from cdktf_prefect_ecs.flow_task.outages import Call
from simulation.ecs import Task
from simulation.network import AwayError, NotConnectedError, Send
from simulation.prefect_model.server import Reply
from simulation.world import OUTAGE_SECONDS, PAST_DEADLINE, World


class Patience:
    """One process's."""

    def __init__(self, world: World, task: Task) -> None:
        self._world, self._task = world, task
        (given,) = task.described()["overrides"]["containerOverrides"]
        has_long_lease = any(each["name"] == outages.LONG_LEASE_VARIABLE for each in given["environment"])
        self._calls = outages.FlowRunCalls(task.run.id, OUTAGE_SECONDS, has_long_lease=has_long_lease)

    def beneath(self, once: Send) -> Send:
        begun: list[tuple[Call, float]] = []
        began = self._world.clock.now

        def send(method: str, path: str, body: Any) -> Reply:
            begun[:] = begun or [self._calls.begin(Call(method, path, json.dumps(body).encode()))]
            steps, reply = self._calls.steps(*begun[0]), None
            try:
                while True:
                    if isinstance(step := steps.send(reply), Call):
                        reply = _sent(once, step)
                    elif isinstance(step, str):
                        self._task.log.append(step)
                    else:
                        self._world.clock.sleep(step)
            except StopIteration as end:
                status, text, error = end.value
            if error is None:
                return status, json.loads(text or "null")
            if self._world.clock.now - began > OUTAGE_SECONDS:
                self._world.mishap(self._task.run, PAST_DEADLINE, self._task.name)
            raise error

        return send


def _sent(once: Send, call: Call) -> outages.Reply:
    try:
        status, body = once(call.method, call.path, json.loads(call.body or "null"))
    except AwayError as error:
        is_refused = isinstance(error, NotConnectedError)
        return outages.Reply(outages.NOT_CONNECTED if is_refused else outages.NO_REPLY, received=error)
    return outages.Reply(status, json.dumps(body).encode())
