"""The way to Prefect, which takes time, and may be cut or lose a reply."""

import uuid
from typing import Any

from simulation.prefect_model.records import Json
from simulation.prefect_model.server import Reply
from simulation.world import World

# Prefect's client tries six times, and doubles its wait.
_WAITS = (2, 4, 8, 16, 32)


class AwayError(Exception):
    """No answer came. The request may have been carried out."""


class Line:
    def __init__(self, world: World, caller: str) -> None:
        self._world, self._caller = world, caller

    def once(self, method: str, path: str, body: Any = None) -> Reply:
        world = self._world
        world.clock.sleep(0.01 + 0.06 * world.random.random())
        if world.has("prefect-away"):
            raise AwayError
        reply = world.server.answer(self._caller, method, path, body)
        if is_write(method, path) and world.has("prefect-replies-lost") and world.random.random() < 0.5:
            world.clock.sleep(10)
            raise AwayError
        world.clock.sleep(0.01)
        return reply

    def call(self, method: str, path: str, body: Any = None) -> Reply:
        for wait in _WAITS:
            try:
                return self.once(method, path, body)
            except AwayError:
                self._world.clock.sleep(wait)
        return self.once(method, path, body)

    def read(self, run_id: str) -> Json:
        run: Json = self.call("GET", f"/flow_runs/{run_id}")[1]
        return run

    def propose(self, run_id: str, state: Json, *, force: bool = False) -> Json:
        while True:
            id = str(uuid.UUID(int=self._world.random.getrandbits(128), version=4))
            body = {"state": state | {"state_details": state["state_details"] | {"transition_id": id}}, "force": force}
            result: Json = self.call("POST", f"/flow_runs/{run_id}/set_state", body)[1]
            if result["status"] != "WAIT":
                return result
            self._world.clock.sleep(result["details"]["delay_seconds"])


def is_write(method: str, path: str) -> bool:
    return method != "GET" and not path.endswith(("/filter", "/count", "/resource", "/get_scheduled_flow_runs"))
