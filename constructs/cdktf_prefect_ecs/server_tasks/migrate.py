"""Brings Prefect's database up to this image's schema and block types."""

import asyncio
import os
import ssl
import subprocess
import sys
import time

import asyncpg

# Any number that nothing else locks.
_LOCK = 4_200_000_001
# RDS applies a new password some time after it has accepted it.
_CONNECT_SECONDS = 180
_MARK = "prefect-ecs instance "


async def connect() -> asyncpg.Connection:
    names = {"host": "HOST", "port": "PORT", "user": "USER", "password": "PASSWORD", "database": "NAME"}
    settings = {argument: os.environ[f"PREFECT_SERVER_DATABASE_{name}"] for argument, name in names.items()}
    give_up = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return await asyncpg.connect(**settings, timeout=10)
        except ssl.SSLCertVerificationError as error:
            sys.exit(
                f"The certificate of the database at {settings['host']} is not trusted: {error.verify_message}. Give "
                "ExistingDatabase the host that it names, and its authority as `certificate` if that is a private one."
            )
        except (OSError, asyncpg.PostgresError) as error:
            if time.monotonic() > give_up:
                sys.exit(f"Cannot connect to the database at {settings['host']}: {type(error).__name__}: {error}")
            await asyncio.sleep(3)


async def register_blocks() -> None:
    """Replicas would each do this as they start, and collide."""
    import prefect.main  # noqa: F401
    from prefect.server.database import provide_database_interface
    from prefect.server.models.block_registration import run_block_auto_registration

    async with await provide_database_interface().session() as session:
        await run_block_auto_registration(session=session)


async def pause_if_restored(database: asyncpg.Connection, instance: str) -> None:
    """A restored database has forgotten that its scheduled runs have run, and holds slots that were released."""
    mark = await database.fetchval(
        "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = current_database()"
    )
    async with database.transaction():
        if mark and mark.startswith(_MARK) and mark != _MARK + instance:
            await database.execute("UPDATE work_pool SET is_paused = true, status = 'PAUSED'")
            await database.execute("UPDATE concurrency_limit_v2 SET active_slots = 0")
            print("This database was restored from a snapshot, so every work pool is now paused.")
        comment = "SELECT format('COMMENT ON DATABASE %I IS %L', current_database(), $1::text)"
        await database.execute(await database.fetchval(comment, _MARK + instance))


async def main() -> None:
    database = await connect()
    # Prefect takes no lock. A query that waited for this one would block CREATE INDEX CONCURRENTLY for good.
    while not await database.fetchval("SELECT pg_try_advisory_lock($1)", _LOCK):
        await asyncio.sleep(3)
    if code := subprocess.call(["prefect", "server", "database", "upgrade", "--yes"]):
        sys.exit(code)
    await register_blocks()
    if instance := os.environ.get("DATABASE_INSTANCE"):
        await pause_if_restored(database, instance)


if __name__ == "__main__":
    asyncio.run(main())
