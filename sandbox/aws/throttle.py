"""ECS's limits on the rate of calls. These run in real time, as the worker's back-off does."""

import threading
import time

from sandbox.aws.backend import AwsError, Json

_REGISTRATION_SECONDS = 0.1


class Bucket:
    def __init__(self, *, burst: int, refill_a_second: int) -> None:
        self._burst, self._refill, self._lock = burst, refill_a_second, threading.Lock()
        self._tokens, self._counted_at = float(burst), time.monotonic()

    def take(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._refill)
            self._counted_at = now
            if self._tokens < 1:
                raise AwsError("ThrottlingException", "Rate exceeded")
            self._tokens -= 1


class Registrations:
    def __init__(self) -> None:
        self._lock, self._bucket = threading.Lock(), Bucket(burst=20, refill_a_second=1)
        self._busy_until: dict[str, float] = {}

    def register_task_definition(self, request: Json) -> None:
        self._bucket.take()
        with self._lock:
            now = time.monotonic()
            if now < self._busy_until.get(request["family"], 0):
                raise AwsError(
                    "ClientException", "Too many concurrent attempts to create a new revision of the specified family."
                )
            self._busy_until[request["family"]] = now + _REGISTRATION_SECONDS
