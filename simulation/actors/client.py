"""Prefect's real client, with a line to the model in the place of httpx, whose requests cost too much time."""

import json
from typing import Any
from urllib.parse import urlencode

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import PrefectHTTPStatusError

from simulation.network import AwayError, Send

URL = "http://localhost/api"


class _Response:
    def __init__(self, status_code: int, body: Any) -> None:
        self.status_code, self._body = status_code, body

    @property
    def content(self) -> bytes:
        return json.dumps(self._body).encode()

    def json(self) -> Any:
        return self._body

    def raise_for_status(self) -> None:
        """Errors were raised on arrival."""


class _Http:
    def __init__(self, send: Send) -> None:
        self._send = send

    def build_request(self, method: str, path: str, params: Any = None, json: Any = None) -> tuple[str, str, Any]:
        return method, f"{path}?{urlencode(params)}" if params else path, json

    def send(self, request: tuple[str, str, Any]) -> _Response:
        method, path, body = request
        try:
            status, reply = self._send(method, path, body)
        except AwayError:
            raise httpx.ConnectError("All connection attempts failed") from None
        if status >= 400:
            refusal = httpx.Response(status, json={"detail": "refused"}, request=httpx.Request(method, URL + path))
            raise PrefectHTTPStatusError(f"HTTP {status}", request=refusal.request, response=refusal)
        return _Response(status, reply)

    def get(self, path: str, **options: Any) -> _Response:
        return self.send(self.build_request("GET", path, **options))

    def post(self, path: str, **options: Any) -> _Response:
        return self.send(self.build_request("POST", path, **options))


class Client(SyncPrefectClient):
    def __init__(self, send: Send) -> None:
        self._client = _Http(send)  # type: ignore[assignment]

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: Any) -> None:
        pass
