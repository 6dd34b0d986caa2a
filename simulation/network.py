"""The way to Prefect, which takes time, and may be cut or lose a reply."""

import uuid
from collections.abc import Callable
from typing import Any

from simulation.prefect_model.records import Json
from simulation.prefect_model.server import Reply
from simulation.world import World

Send = Callable[[str, str, Any], Reply]


class AwayError(Exception):
    """No answer came. The request may have been carried out."""


class NotConnectedError(AwayError):
    """The request never arrived."""


class Line:
    """Prefect's client, which doubles its wait between tries. `beneath` gives the sender of one request's tries."""

    def __init__(
        self, world: World, caller: str, *, retries: int = 5, beneath: Callable[[Send], Send] = lambda send: send
    ) -> None:
        self._world, self._caller, self._retries, self._beneath = world, caller, retries, beneath
        self._has_connected = False

    def another(self) -> "Line":
        """A new client in the same process."""
        return Line(self._world, self._caller, retries=self._retries, beneath=self._beneath)

    def once(self, method: str, path: str, body: Any = None) -> Reply:
        world = self._world
        world.clock.sleep(0.01 + 0.06 * world.random.random())
        if world.has("prefect-away"):
            raise NotConnectedError
        reply = world.server.answer(self._caller, method, path, body)
        if is_write(method, path) and world.has("prefect-replies-lost") and world.random.random() < 0.5:
            world.clock.sleep(10)
            raise AwayError
        world.clock.sleep(0.01)
        return reply

    def call(self, method: str, path: str, body: Any = None) -> Reply:
        send, tries = self._beneath(self.once), 0
        while True:
            try:
                reply = send(method, path, body)
            except AwayError as error:
                # It takes a first connection that fails for a wrong address.
                if (tries := tries + 1) > self._retries or (
                    isinstance(error, NotConnectedError) and not self._has_connected
                ):
                    raise
                self._world.clock.sleep(2**tries)
            else:
                self._has_connected = True
                return reply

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
