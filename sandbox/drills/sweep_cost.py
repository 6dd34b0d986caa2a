"""Prints the calls and the peak memory of one sweep. It runs the controller's code in a process of its own."""

import contextlib
import io
import json
import logging
import tracemalloc
from types import SimpleNamespace

from cdktf_prefect_ecs.controller.handler import handle


class _CallCounter(logging.Handler):
    """botocore and httpx each log one line a request."""

    calls = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.calls += str(record.msg).startswith(("Sending http request", "HTTP Request"))


def _sweep() -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        handle({"sweep": True}, SimpleNamespace(get_remaining_time_in_millis=lambda: 900_000))


if __name__ == "__main__":
    # The first one pays for imports and clients.
    _sweep()
    counter = _CallCounter()
    for name in ("botocore.endpoint", "httpx"):
        logger = logging.getLogger(name)
        logger.setLevel(logging.DEBUG)
        logger.handlers, logger.propagate = [counter], False
    tracemalloc.start()
    _sweep()
    print(json.dumps({"calls": counter.calls, "megabytes": tracemalloc.get_traced_memory()[1] / 1e6}))
