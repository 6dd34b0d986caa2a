"""Passes TCP connections on to the Prefect server, so that one installation can lose Prefect while others keep it."""

import re
import socket
import threading
from contextlib import suppress
from itertools import cycle
from typing import Self
from urllib.parse import urlsplit

from sandbox.processes import free_port

_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1.1\r\n")
_ERROR = b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Relay:
    def __init__(self, url: str, *, port: int | None = None) -> None:
        target, self._port = urlsplit(url), port or free_port()
        self._target = (target.hostname, target.port or 80)
        self.url = target._replace(netloc=f"127.0.0.1:{self._port}").geturl()
        self._open: set[socket.socket] = set()
        self.time_out: list[bytes] = []
        """For each of these, one request that holds it is carried out, and then answered with HTTP 504."""
        self._timed_out: set[socket.socket] = set()
        self._is_broken = cycle([False])

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._open.add(listener := socket.create_server(("127.0.0.1", self._port)))
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def stop(self) -> None:
        """As when the server dies: open connections end, and new ones are refused."""
        while self._open:
            self._close(self._open.pop())

    def break_one_of_three_replicas(self) -> None:
        """As behind a load balancer that takes its targets in turn: every third request gets HTTP 502."""
        self._is_broken = cycle([True, False, False])

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            self._open.add(client)
            threading.Thread(target=self._copy, args=[server, client], daemon=True).start()
            self._copy(client, server)

    def _copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                if source in self._timed_out:
                    target.sendall(_ERROR % b"504 Gateway Timeout")
                    break
                if _REQUEST.match(data) and next(self._is_broken):
                    source.sendall(_ERROR % b"502 Bad Gateway")
                    break
                if self.time_out and self.time_out[0] in data:
                    del self.time_out[0]
                    self._timed_out.add(target)
                target.sendall(data)
        self._close(target)

    def _close(self, connection: socket.socket) -> None:
        self._open.discard(connection)
        # Closing alone does not wake a thread that is reading.
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()
