"""A stand-in's calls to Prefect. They are repeated as Prefect's client repeats them, but end with the container."""

import itertools
import ssl
import threading
import time
import uuid
from functools import cache
from typing import Any

import httpx

_RETRIED_STATUSES = (408, 429, 502, 503)
_CANCELLATION_POLL_SECONDS = 2


class StoppedError(Exception):
    """The container was told to stop."""


class _Server:
    """What the stand-ins that use one server and login share, to spare it a burst of connections and polls."""

    def __init__(self, url: str, auth_string: str, roots: str) -> None:
        user, _, password = auth_string.partition(":")
        self._http = httpx.Client(
            base_url=url,
            auth=(user, password) if auth_string else None,
            timeout=60,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            verify=ssl.create_default_context(cadata=roots) if roots else True,
            trust_env=False,
        )
        self._csrf: dict[str, str] = {}
        self._renewing, self._polling = threading.Lock(), threading.Lock()
        self._cancelling: set[str] = set()
        self._polled_at = 0.0

    def send(self, method: str, path: str, body: object) -> httpx.Response:
        headers = self._csrf
        response = self._http.request(method, path, json=body, headers=headers)
        if response.status_code != httpx.codes.FORBIDDEN or "CSRF" not in response.text:
            return response
        with self._renewing:
            if self._csrf is headers:
                client = uuid.uuid4().hex
                issued = self._http.get("/csrf-token", params={"client": client})
                if issued.is_error:
                    return issued
                self._csrf = {"Prefect-Csrf-Client": client, "Prefect-Csrf-Token": issued.json()["token"]}
        return self._http.request(method, path, json=body, headers=self._csrf)

    def cancelling_runs(self) -> set[str]:
        """Prefect's runner hears of these over a websocket."""
        if time.monotonic() > self._polled_at + _CANCELLATION_POLL_SECONDS and self._polling.acquire(blocking=False):
            threading.Thread(target=self._poll, daemon=True).start()
        return self._cancelling

    def _poll(self) -> None:
        try:
            wanted = {"flow_runs": {"state": {"type": {"any_": ["CANCELLING"]}}}}
            runs = self.send("POST", "/flow_runs/filter", wanted).raise_for_status().json()
            self._cancelling = {run["id"] for run in runs}
        except httpx.HTTPError:
            self._cancelling = set()
        finally:
            self._polled_at = time.monotonic()
            self._polling.release()


_server = cache(_Server)


class Client:
    def __init__(self, environment: dict[str, str], stopped: threading.Event, roots: str) -> None:
        self.server = _server(environment["PREFECT_API_URL"], environment.get("PREFECT_API_AUTH_STRING", ""), roots)
        self._retries = int(environment.get("PREFECT_CLIENT_MAX_RETRIES", 5))
        extra = environment.get("PREFECT_CLIENT_RETRY_EXTRA_CODES", "").split(",")
        self._retried_statuses = {*_RETRIED_STATUSES, *map(int, filter(None, extra))}
        self._stopped, self._has_connected = stopped, False

    def call(self, method: str, path: str, body: object = None) -> Any:
        for attempt in itertools.count(1):
            self.sleep(0)
            try:
                response = self.server.send(method, path, body)
            except httpx.TransportError as error:
                # Prefect's client takes a first connection that fails for a wrong address.
                if attempt > self._retries or (isinstance(error, httpx.ConnectError) and not self._has_connected):
                    raise
            else:
                self._has_connected = True
                if attempt > self._retries or response.status_code not in self._retried_statuses:
                    break
            self.sleep(2**attempt)
        return response.json() if response.raise_for_status().content else None

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise StoppedError
