"""Carries a flow through an outage of Prefect's API, by retrying beneath Prefect's client.

The client's own retries end after minutes, and a new client does not retry a refused connection. The engine then treats
the error as the flow's own, and repeats finished work.
"""

from __future__ import annotations

import asyncio
import json
import os
import random
import re
import time
import uuid
from collections.abc import Generator
from typing import Any, NamedTuple

SECONDS_VARIABLE = "PREFECT_ECS_OUTAGE_SECONDS"
LONG_LEASE_VARIABLE = "PREFECT_ECS_LONG_LEASE"
"""Set by a worker that has extended the run's lease, so that only a server's restart can have lost it."""
NOT_CONNECTED, NO_REPLY = 0, 504
_UNANSWERED = (NOT_CONNECTED, 500, 502, 503, NO_REPLY)
_LONGEST_WAIT_SECONDS, _ENGINES_LEASE_SECONDS, _LONGEST_LEASE_SECONDS = 30, 300, 86_400
_IN_A_ROW = 5
_CREATES_A_RUN = re.compile(r"/flow_runs/|/deployments/[^/]+/create_flow_run")
_FINAL = ("COMPLETED", "FAILED")
_RENEWAL = "/v2/concurrency_limits/leases/%s/renew"
_LEASE = re.compile(rb'"deployment_concurrency_lease_id": ?"([^"]+)"')


class Call(NamedTuple):
    method: str
    path: str
    body: bytes = b""

    def with_fields(self, **fields: object) -> Call:
        return self._replace(body=json.dumps(dict(json.loads(self.body), **fields)).encode())


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    received: Any = None
    """The response or the error from httpx. None if the reply is made up here."""


_ABORT = {"type": "abort_details", "reason": "The flow has not begun, and may be started again."}
_ABORTED = Reply(200, json.dumps({"status": "ABORT", "state": None, "details": _ABORT}).encode())


def lease_seconds(outage_seconds: int) -> int:
    return min(outage_seconds + _ENGINES_LEASE_SECONDS, _LONGEST_LEASE_SECONDS)


class FlowRunCalls:
    """Says what to send for each call of a flow's process. It sends nothing itself."""

    def __init__(self, run_id: str, outage_seconds: int, *, has_long_lease: bool = False) -> None:
        self._run, self._outage_seconds, self._has_long_lease = f"/flow_runs/{run_id}", outage_seconds, has_long_lease
        self._renewals: set[str] = set()
        """The paths of the leases that the run has had on its deployment's limit."""
        self._retries: set[str] = set()
        """The ids of the states in which Prefect has granted this process one of the flow's own retries."""

    def begin(self, call: Call) -> tuple[Call, float]:
        """Return the call in a form that is safe to repeat, and the time at which to give it up."""
        if call.method == "POST" and _CREATES_A_RUN.fullmatch(call.path):
            # Otherwise a request that is repeated after a lost reply makes a second run.
            call = call.with_fields(idempotency_key=json.loads(call.body).get("idempotency_key") or str(uuid.uuid4()))
        elif call.path in self._renewals:
            # A server that comes back revokes expired leases before the flow can renew its own.
            call = call.with_fields(lease_duration=lease_seconds(self._outage_seconds))
        return call, time.time() + self._outage_seconds

    def steps(self, call: Call, deadline: float) -> Generator[Call | float | str, Any, Reply]:
        """Yields each call to send, for its `Reply`, each number of seconds to wait, and each line for the log."""
        proposed = call.path == f"{self._run}/set_state" and json.loads(call.body)["state"]["type"]
        if proposed == "CRASHED" and _is_unstarted_child((yield from self._read_run(deadline))):
            # Its parent would take the crash for its end. The controller reads the cause from the task's log.
            return _ABORTED
        # Prefect cancels a run that has lost its lease, and that too would end a child. So no outage may come between
        # this check and the call.
        while proposed == "RUNNING" and self._has_long_lease:
            if not _is_unstarted_child(read := (yield from self._read_run(deadline))):
                break
            for path in _renewals_in(read):
                renewal, _ = self.begin(Call("POST", path, b"{}"))
                if (yield from self._until_answered(renewal, deadline)).status == 410:
                    yield "prefect-ecs: concurrency lease renewal failed, so the run goes back to wait for a slot."
                    return _ABORTED
            answer: Reply = yield call
            if answer.status not in _UNANSWERED or time.time() > deadline:
                return answer
            yield 5.0
        # Prefect does not count an attempt that follows a plain pause, such as a late hold, and would allow one retry
        # too many.
        if proposed == "FAILED" and self._retries and self._is_miscounted((yield from self._read_run(deadline))):
            call = call.with_fields(force=True)
        reply = yield from self._until_answered(call, deadline)
        state = (proposed and reply.status in (200, 201) and json.loads(reply.body).get("state")) or {}
        if proposed == "FAILED" and state.get("name") == "AwaitingRetry":
            self._retries.add(state["id"])
        if reply.status == 410 and call.path in self._renewals:
            # The engine would stop the flow. The server has lost the lease, or a wrong state has released it, and then
            # the controller gives the run another.
            read = yield from self._read_run(deadline)
            for path in _renewals_in(read) - {call.path}:
                yield from self._until_answered(call._replace(path=path), deadline)
            return Reply(204) if read.status == 200 else reply
        if state.get("type") in _FINAL:
            # Prefect releases only the lease that the last state names, and a wrong state may have dropped ours.
            for path in sorted(self._renewals - _renewals_in(reply)):
                body = json.dumps({"lease_id": path.split("/")[-2]}).encode()
                yield Call("POST", "/v2/concurrency_limits/decrement-with-lease", body)
        return reply

    def _is_miscounted(self, read: Reply) -> bool:
        run = json.loads(read.body) if read.status == 200 else {}
        is_running = run.get("state_type") == "RUNNING"
        return is_running and run["run_count"] <= (run["empirical_policy"]["retries"] or 0) <= len(self._retries)

    def _read_run(self, deadline: float) -> Generator[Call | float, Any, Reply]:
        return self._until_answered(Call("GET", self._run), deadline)

    def _until_answered(self, call: Call, deadline: float) -> Generator[Call | float, Any, Reply]:
        is_about_the_run, wait, may_have_landed = call.path in (self._run, f"{self._run}/set_state"), 1.0, False
        errors = 0
        while True:
            reply: Reply = (may_have_landed and (yield from self._landed(call))) or (yield call)
            may_have_landed |= call.path == f"{self._run}/set_state" and reply.status != NOT_CONNECTED
            if is_about_the_run:
                self._renewals |= _renewals_in(reply)
            if reply.status not in _UNANSWERED or time.time() > deadline:
                return reply
            # A server that fails only this call is not down, so the error goes to the flow. A lost reply is no such
            # failure: the call may have succeeded, and a bad network loses some replies but not others.
            errors = errors + 1 if reply.status in (500, 502) else 0
            may_fail = errors >= _IN_A_ROW and not (is_about_the_run or call.path in self._renewals)
            if may_fail and (yield from self._is_server_healthy()):
                return reply
            yield wait * random.uniform(0.75, 1)
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    def _is_server_healthy(self) -> Generator[Call, Any, bool]:
        # One answer proves little: a load balancer shares the calls between healthy replicas and broken ones.
        for _ in range(_IN_A_ROW):
            if (yield Call("GET", self._run)).status != 200:
                return False
        return True

    def _landed(self, call: Call) -> Generator[Call, Any, Reply | None]:
        """Return a reply if the state has already been stored, or None if it must be sent again. A blind repeat would
        overwrite a person's change."""
        read: Reply = yield Call("GET", self._run.replace("/flow_runs/", "/flow_run_states/?flow_run_id="))
        if read.status != 200:
            return read if read.status in _UNANSWERED else None
        sent = json.loads(call.body)["state"]
        mark = (sent["type"], sent["state_details"].get("transition_id") or "none")
        states = json.loads(read.body)
        for state in states:
            if (state["type"], state["state_details"].get("transition_id")) == mark:
                accepted = {"status": "ACCEPT", "state": state, "details": {"type": "accept_details"}}
                return Reply(200, json.dumps(accepted).encode())
        # A retry took the failure's place. Prefect 3.9.4 would take a repeat for a new failure, and end the run.
        last = max(states, key=lambda state: state["timestamp"].rstrip("Z"))
        if (sent["type"], last["name"], last["message"]) == ("FAILED", "AwaitingRetry", sent.get("message")):
            rejected = {"status": "REJECT", "state": last, "details": {"type": "reject_details", "reason": "Retrying"}}
            return Reply(200, json.dumps(rejected).encode())
        return None


def _is_unstarted_child(read: Reply) -> bool:
    """Return whether the run is Pending and something waits for it: a parent, or the caller of an `@ecs` flow."""
    run = json.loads(read.body) if read.status == 200 else {}
    return bool(run.get("state_type") == "PENDING" and (run["parent_task_run_id"] or not run["deployment_id"]))


def _renewals_in(reply: Reply) -> set[str]:
    return {_RENEWAL % lease.decode() for lease in _LEASE.findall(reply.body)}


class _Exchange:
    """One `send` of httpx, as the requests and the waits that stand in for it."""

    def __init__(self, httpx: Any, calls: FlowRunCalls, api_url: str, request: Any) -> None:
        self._httpx, self._api_url, self._request = httpx, api_url, request
        self._given = Call(request.method, str(request.url)[len(api_url) :], request.content)
        # Prefect's client repeats the same object.
        self._steps = calls.steps(*request.extensions.setdefault("prefect_ecs", calls.begin(self._given)))
        self._reply: Any = None

    def __iter__(self) -> Generator[Any, None, None]:
        try:
            while True:
                if isinstance(step := self._steps.send(self._reply), str):
                    print(step, flush=True)
                else:
                    yield self._as_request(step) if isinstance(step, Call) else step
        except StopIteration as end:
            self._reply = end.value

    def answered(self, response: Any) -> None:
        self._reply = Reply(response.status_code, response.content, response)

    def failed(self, error: Exception) -> None:
        httpx = self._httpx
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise error
        if isinstance(error, (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)):
            self._reply = Reply(NOT_CONNECTED, received=error)
        elif isinstance(error, (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)):
            self._reply = Reply(NO_REPLY, received=error)
        else:
            raise error

    def response(self) -> Any:
        status, body, received = self._reply
        if isinstance(received, Exception):
            raise received
        return self._httpx.Response(status, content=body, request=self._request) if received is None else received

    def _as_request(self, call: Call) -> Any:
        if call == self._given:
            return self._request
        headers = [(name, value) for name, value in self._request.headers.items() if name != "content-length"]
        url, extensions = self._api_url + call.path, self._request.extensions
        return self._httpx.Request(call.method, url, headers=headers, content=call.body, extensions=extensions)


def install(clients: Any) -> None:
    """Patch the module `prefect.client.base`."""
    run_id, url, seconds = map(os.environ.get, ("PREFECT__FLOW_RUN_ID", "PREFECT_API_URL", SECONDS_VARIABLE))
    if not (run_id and url and seconds):
        return
    httpx, calls = clients.httpx, FlowRunCalls(run_id, int(seconds), has_long_lease=LONG_LEASE_VARIABLE in os.environ)
    api_url = str(httpx.URL(url)).rstrip("/")
    send, send_async = httpx.Client.send, httpx.AsyncClient.send

    def exchange_for(client: Any, request: Any, options: dict[str, Any]) -> _Exchange | None:
        is_prefects = isinstance(client, (clients.PrefectHttpxSyncClient, clients.PrefectHttpxAsyncClient))
        is_ours = is_prefects and str(request.url).startswith(f"{api_url}/") and not options.get("stream")
        return _Exchange(httpx, calls, api_url, request) if is_ours else None

    def patient_send(self: Any, request: Any, **options: Any) -> Any:
        if (exchange := exchange_for(self, request, options)) is None:
            return send(self, request, **options)
        for step in exchange:
            try:
                if isinstance(step, float):
                    time.sleep(step)
                else:
                    exchange.answered(send(self, step, **options))
            except httpx.TransportError as error:
                exchange.failed(error)
        return exchange.response()

    async def patient_send_async(self: Any, request: Any, **options: Any) -> Any:
        if (exchange := exchange_for(self, request, options)) is None:
            return await send_async(self, request, **options)
        for step in exchange:
            try:
                if isinstance(step, float):
                    await asyncio.sleep(step)
                else:
                    exchange.answered(await send_async(self, step, **options))
            except httpx.TransportError as error:
                exchange.failed(error)
        return exchange.response()

    httpx.Client.send, httpx.AsyncClient.send = patient_send, patient_send_async
