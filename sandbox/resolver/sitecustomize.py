"""Keeps a Python process on loopback. SANDBOX_SITES gives the loopback port that answers for each `host:port`."""

import json
import os
import re
import socket
from typing import Any

_SITES = json.loads(os.environ.get("SANDBOX_SITES", "{}"))
_LOOPBACK = re.compile(r"(127|0x7f)\.[\d.]+|(.+\.)?localhost|::1|0\.0\.0\.0|")


def resolve(host: Any, port: Any, *more: Any, otherwise: Any = socket.getaddrinfo, **options: Any) -> Any:
    name = host.decode() if isinstance(host, bytes) else host or ""
    if local := _SITES.get(f"{name}:{port}"):
        host, port = "127.0.0.1", local
    elif not _LOOPBACK.fullmatch(name):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return otherwise(host, port, *more, **options)


socket.getaddrinfo = resolve
