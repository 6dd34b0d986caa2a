"""Puts recorded requests to Prefect's own API, on SQLite and at their recorded times, and compares the answers.

It runs in the sandbox's Python, which has the server. Each line of input is one schedule's exchanges. Each line
of output is the first disagreement, or null.
"""

import asyncio
import importlib
import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from unittest.mock import AsyncMock
from uuid import UUID

import httpx

_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)")
# The event system is not replayed.
_SKIPPED = "/events"


def _server(module: str) -> Any:
    """By name, since the environment that checks types has only the client."""
    return importlib.import_module(f"prefect.server.{module}")


class _VirtualDatetime(datetime):
    recorded = datetime.now(UTC)

    @classmethod
    def now(cls, tz: Any = None) -> Any:
        return cls.recorded


class Replay:
    """Ids are the server's to choose, so each of the model's is paired with the first real one seen in its place."""

    def __init__(self, client: httpx.AsyncClient, db: Any) -> None:
        self._client, self._db = client, db
        self._ids: dict[str, str] = {}

    async def first_disagreement(self, exchanges: list[list[Any]]) -> str | None:
        confirmed = set()
        for stamp, method, path, body, status, reply in exchanges:
            is_read = method == "GET" or path.endswith(("/filter", "/count"))
            exchange = json.dumps([path, body, reply])
            if path.startswith(_SKIPPED) or (is_read and exchange in confirmed):
                continue
            confirmed.add(exchange)
            _VirtualDatetime.recorded = datetime.fromisoformat(stamp)
            real_status, real = await self._ask(method, self._real(path), json.loads(self._real(json.dumps(body))))
            if real_status != status:
                return f"{stamp} {method} {path} {body}: the model answers {status}, Prefect {real_status} {real}"
            if status < 300 and (difference := next(self._differences(reply, real, ""), None)):
                return f"{stamp} {method} {path} {body}: {difference}"
        return None

    async def _ask(self, method: str, path: str, body: Any) -> tuple[int, Any]:
        if path.startswith("/services/"):
            await self._serve(path.split("/")[2], UUID(path.rpartition("/")[2]))
            return 204, None
        response = await self._client.request(method, path, json=body)
        # A lease is revoked in a task of its own, after the commit.
        await asyncio.sleep(0)
        return response.status_code, response.json() if response.content else None

    async def _serve(self, service: str, id: Any) -> None:
        leases = _server("concurrency.lease_storage").get_concurrency_lease_storage()
        if service == "mark_late":
            await _server("services.late_runs").mark_flow_run_late(id, db=self._db)
        elif service == "expire_pause":
            await _server("services.pause_expirations").fail_expired_pause(id, "", db=self._db)
        elif service == "lose_lease":
            await leases.revoke_lease(id)
        else:
            await _server("services.repossessor").revoke_expired_lease(id, db=self._db, lease_storage=leases)

    def _real(self, text: str) -> str:
        return _ID.sub(lambda id: self._ids.get(id[0], id[0]), text)

    def _differences(self, model: Any, real: Any, where: str) -> Iterator[str]:
        """The real answer may have more fields, but must have all of the model's."""
        if isinstance(model, dict) and isinstance(real, dict):
            for key, value in model.items():
                # A row's creation time comes from SQLite's own clock.
                if key != "created":
                    yield from self._differences(value, real.get(key), f"{where}.{key}")
        elif isinstance(model, list) and isinstance(real, list) and len(model) == len(real):
            for index, pair in enumerate(zip(self._ordered(model), self._ordered(real), strict=True)):
                yield from self._differences(*pair, f"{where}[{index}]")
        elif not self._is_same(model, real):
            yield f"at {where or 'the top'} the model has {model!r}, Prefect {real!r}"

    def _ordered(self, items: list[Any]) -> list[Any]:
        """Prefect returns states in no order, and sorts other rows by their ids."""

        def key(item: Any) -> Any:
            if not isinstance(item, dict):
                return self._real(str(item))
            if "timestamp" in item:
                return datetime.fromisoformat(item["timestamp"])
            return self._real(item.get("key") or item.get("flow_run", item).get("id") or "")

        return sorted(items, key=key)

    def _is_same(self, model: Any, real: Any) -> bool:
        if not (isinstance(model, str) and isinstance(real, str)):
            return bool(model == real)
        if _STAMP.fullmatch(model) and _STAMP.fullmatch(real):
            return datetime.fromisoformat(model) == datetime.fromisoformat(real)
        if _ID.fullmatch(model) and _ID.fullmatch(real) and real not in self._ids.values():
            self._ids.setdefault(model, real)
        return self._real(model) == real


async def main() -> None:
    app = _server("api.server").create_api_app()
    # Only the pool's readiness goes through the task queue.
    app.state.docket = AsyncMock()
    _server("api.workers").schedule_readiness_update = lambda *_, **__: AsyncMock()
    for module in ("concurrency.lease_storage.memory", "services.repossessor"):
        _server(module).datetime = _VirtualDatetime
    # Prefect's clock on the default image's Python.
    pendulum: Any = importlib.import_module("pendulum")
    pendulum.now = lambda tz="UTC": pendulum.instance(_VirtualDatetime.recorded).in_timezone(tz)
    db = _server("database").provide_database_interface()
    await db.create_db()
    engine = await db.engine()
    headers = {"User-Agent": f"prefect/{importlib.import_module('prefect').__version__} (API 0.8.4)"}
    headers["X-PREFECT-API-VERSION"] = "0.8.4"
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
        for line in sys.stdin:
            print(json.dumps(await Replay(client, db).first_disagreement(json.loads(line))), flush=True)
            async with engine.begin() as connection:
                # The rest goes with these.
                for model in (db.Flow, db.WorkPool, db.ConcurrencyLimitV2):
                    await connection.execute(model.__table__.delete())
    await engine.dispose()


if __name__ == "__main__":
    asyncio.run(main())
