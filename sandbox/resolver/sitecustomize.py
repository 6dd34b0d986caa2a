"""On the path of Lambda's functions. SANDBOX_SITES gives the loopback port that answers for each `host:port`."""

import json
import os
import socket
from typing import Any

_SITES = json.loads(os.environ["SANDBOX_SITES"])


def resolve(host: Any, port: Any, *more: Any, otherwise: Any = socket.getaddrinfo, **options: Any) -> Any:
    if local := _SITES.get(f"{host.decode() if isinstance(host, bytes) else host}:{port}"):
        host, port = "127.0.0.1", local
    return otherwise(host, port, *more, **options)


socket.getaddrinfo = resolve
