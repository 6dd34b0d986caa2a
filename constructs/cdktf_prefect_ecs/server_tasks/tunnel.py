"""Passes connections from Session Manager on to the load balancer, and ends when none has been used for a while."""

import asyncio
import os
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Tunnel:
    def __init__(self, url: str) -> None:
        self.target = urlsplit(url)
        self.used_at = time.monotonic()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            # The certificate is checked here, since the other end knows the server only as localhost.
            far_reader, far_writer = await asyncio.open_connection(
                self.target.hostname, self.target.port or 443, ssl=True
            )
        except OSError as error:
            print(f"Cannot reach {self.target.netloc}: {error}", flush=True)
            writer.close()
            return
        await asyncio.gather(self.copy(reader, far_writer), self.copy(far_reader, writer))

    async def copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(65_536):
                self.used_at = time.monotonic()
                writer.write(data)
                await writer.drain()
        writer.close()


async def main() -> None:
    tunnel, idle_seconds = Tunnel(os.environ["SERVER_URL"]), int(os.environ["IDLE_SECONDS"])
    await asyncio.start_server(tunnel.serve, os.environ["TUNNEL_HOST"], int(os.environ["TUNNEL_PORT"]))
    while time.monotonic() < tunnel.used_at + idle_seconds:
        await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(main())
