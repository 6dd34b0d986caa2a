"""A record of what each role asked of AWS, so that its policy can be judged by it."""

import json
import re
import threading
from pathlib import Path
from urllib.parse import parse_qsl

from werkzeug import Request

from sandbox.aws.backend import Json, last_part

TOKEN_HEADER = "X-Amz-Security-Token"
"""A task's or a function's session token is its role's ARN."""
_SIGNED_FOR = re.compile(r"Credential=(?:[^/]*/){3}([^/]+)/")


class Trail:
    def __init__(self, path: Path) -> None:
        self._path, self._writing = path, threading.Lock()

    def note_request(self, request: Request) -> None:
        role, signature = (
            request.headers.get(TOKEN_HEADER),
            _SIGNED_FOR.search(request.headers.get("Authorization", "")),
        )
        if not (role and signature):
            return
        if target := request.headers.get("X-Amz-Target"):
            operation, parameters = target.partition(".")[2], json.loads(request.get_data())
        elif signature[1] == "s3":
            operation, parameters = request.method, {"path": request.path, "query": request.args.to_dict()}
        else:
            parameters = dict(parse_qsl(request.get_data().decode()))
            operation = parameters.get("Action", request.path)
        self.note(role, f"{signature[1]}:{operation}", parameters)

    def note(self, role: str, action: str, parameters: Json) -> None:
        call = {"role": last_part(role), "action": action, "parameters": parameters}
        with self._writing, self._path.open("a", encoding="utf-8") as trail:
            print(json.dumps(call), file=trail)
