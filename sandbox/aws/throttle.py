"""ECS's limits on registering task definitions. These run in real time, as the worker's back-off does."""

import threading
import time

from sandbox.aws.backend import AwsError, Json

_BURST, _REFILL_A_SECOND, _REGISTRATION_SECONDS = 20, 1, 0.1


class Registrations:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens, self._counted_at = float(_BURST), time.monotonic()
        self._busy_until: dict[str, float] = {}

    def register_task_definition(self, request: Json) -> None:
        with self._lock:
            now = time.monotonic()
            self._tokens = min(_BURST, self._tokens + (now - self._counted_at) * _REFILL_A_SECOND)
            self._counted_at = now
            if self._tokens < 1:
                raise AwsError("ThrottlingException", "Rate exceeded")
            self._tokens -= 1
            if now < self._busy_until.get(request["family"], 0):
                raise AwsError(
                    "ClientException", "Too many concurrent attempts to create a new revision of the specified family."
                )
            self._busy_until[request["family"]] = now + _REGISTRATION_SECONDS
