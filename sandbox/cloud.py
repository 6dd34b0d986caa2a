"""Stands in for Prefect Cloud: a server behind the ways in which Cloud's API is known to differ, or to be stricter."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import httpx
from prefect.client.orchestration import SyncPrefectClient
from werkzeug import Request, Response
from werkzeug.serving import make_server

API_KEY = "pnb_sandbox"
_ACCOUNT = f"/api/accounts/{uuid.UUID(int=1)}"
_WORKSPACE = f"{_ACCOUNT}/workspaces/{uuid.UUID(int=2)}"
_ONLY_ON_A_SERVER = re.compile(r"/(admin|csrf-token|ready|version)\b")

Json = dict[str, Any]


@dataclass
class Cloud:
    """Its workspace has only the pools and automations that were made through it."""

    server: SyncPrefectClient
    caps: Json | None = field(default_factory=dict)
    """None for a key that may not read its account."""
    repeated_input_status: int = 409
    """Cloud's schema does not say."""
    automations: dict[str, Json] = field(default_factory=dict)
    """Kept here, since a server would refuse Cloud's own triggers and actions."""
    pools: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    """Each request that Cloud's differences made fail."""

    def __enter__(self) -> Self:
        self._listener = make_server("127.0.0.1", 0, Request.application(self._respond), threaded=True)
        self.url = f"http://127.0.0.1:{self._listener.port}{_WORKSPACE}"
        threading.Thread(target=self._listener.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()

    def _respond(self, request: Request) -> Response:
        path, body = request.path.removeprefix(_WORKSPACE), request.get_json(silent=True)
        if request.path == _ACCOUNT and _has_key(request):
            return _json(403, {"detail": "Forbidden"}) if self.caps is None else _json(200, self.caps)
        if refusal := self._refusal(request, path, body):
            self.refused.append(f"{request.method} {path}")
            return _json(refusal[0], {"detail": refusal[1]})
        if path.startswith("/automations/"):
            return self._automation(request.method, path.removeprefix("/automations/"), body)
        return self._forward(request, path, body)

    def _refusal(self, request: Request, path: str, body: Any) -> tuple[int, str] | None:
        caps, call = self.caps or {}, (request.method, path)
        if not _has_key(request):
            return 401, "Invalid authentication credentials"
        if not request.path.startswith(_WORKSPACE) or _ONLY_ON_A_SERVER.match(path):
            return 404, "Not Found"
        for kind, present in (("work_pool", self.pools), ("automations", self.automations)):
            cap = caps.get(f"{kind}_limit")
            if call == ("POST", f"/{kind.removesuffix('s')}s/") and cap is not None and len(present) >= cap:
                return 403, "Your plan does not allow more."
        if path.startswith("/automations/") and "delete-flow-run" in json.dumps(body):
            return 422, "No action has the type delete-flow-run."
        if path.startswith("/events/") and (since := body.get("filter", {}).get("occurred", {}).get("since")):
            is_too_old = datetime.now(UTC) - datetime.fromisoformat(since) > timedelta(days=14)
            return (422, "Events can be queried for 14 days at most.") if is_too_old else None
        return None

    def _automation(self, method: str, rest: str, body: Any) -> Response:
        if rest == "filter":
            names = ((body.get("automations") or {}).get("name") or {}).get("any_")
            found = [each for each in self.automations.values() if not names or each["name"] in names]
            return _json(200, found[body.get("offset", 0) :][: body.get("limit") or 200])
        if rest and rest not in self.automations:
            return _json(404, {"detail": "Automation not found"})
        if method == "DELETE":
            del self.automations[rest]
            return Response(status=204)
        id = rest or str(uuid.uuid4())
        if method != "GET":
            defaults = {"description": "", "enabled": True, "actions_on_trigger": [], "actions_on_resolve": []}
            self.automations[id] = defaults | body | {"id": id, "labels": {}}
        return _json(200, self.automations[id])

    def _forward(self, request: Request, path: Any, body: Any) -> Response:
        method: Any = request.method
        try:
            reply = self.server.request(method, path, params=request.args.to_dict(), json=body)
        except httpx.HTTPStatusError as error:
            reply = error.response
        if path.endswith("/input") and reply.status_code == httpx.codes.CONFLICT:
            return _json(self.repeated_input_status, None)
        if path == "/work_pools/" and reply.is_success:
            self.pools.append(body["name"])
        if path == "/work_pools/filter":
            return _json(200, [each for each in reply.json() if each["name"] in self.pools])
        return Response(reply.content, reply.status_code, content_type="application/json")


def _has_key(request: Request) -> bool:
    return request.headers.get("Authorization") == f"Bearer {API_KEY}"


def _json(status: int, body: object) -> Response:
    return Response(json.dumps(body), status, content_type="application/json")
