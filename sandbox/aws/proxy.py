"""A load balancer's listener. It ends TLS, chooses a target for each request, and passes websockets through."""

import re
import select
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from weakref import WeakSet

Target = tuple[str, int]

_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1\.1\r\n")
_REFUSAL = b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy:
    def __init__(
        self,
        address: str,
        port: int,
        choose: Callable[[], Target | None],
        tls: Callable[[], ssl.SSLContext | None],
        *,
        idle_seconds: float,
    ) -> None:
        self._address, self._choose, self._tls, self._idle_seconds = address, choose, tls, idle_seconds
        self._clients: WeakSet[socket.socket] = WeakSet()
        self._listener = socket.create_server((address, port), backlog=1024)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        # Closing alone does not wake a thread that is accepting.
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), ExitStack() as opened:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if context := self._tls():
                client.settimeout(self._idle_seconds)
                client = opened.enter_context(context.wrap_socket(client, server_side=True))
            self._clients.add(client)
            if status := self._pass_on(client, opened):
                client.sendall(_REFUSAL % status)
                # Closing with unread data would reset the connection before the client has the answer.
                client.shutdown(socket.SHUT_WR)
                while _readable([client], 1) and client.recv(65_536):
                    pass

    def _pass_on(self, client: socket.socket, opened: ExitStack) -> bytes | None:
        """Returns the status with which the load balancer answers for a target that does not."""
        kept: dict[Target, socket.socket] = {}
        current, is_answered = None, True
        while ready := _readable([client, *filter(None, [current])], self._idle_seconds):
            if current and current in ready:
                if reply := _read(current):
                    client.sendall(reply)
                    is_answered = True
                    continue
                return None if is_answered else b"502 Bad Gateway"
            if not (data := client.recv(65_536)):
                return None
            try:
                # No client here sends a request before it has the last one's answer.
                if is_answered and _REQUEST.match(data):
                    if (target := self._choose()) is None:
                        return b"503 Service Unavailable"
                    if target not in kept or _readable([kept[target]], 0):
                        # Not from 127.0.0.1, whose forwarded headers a server may trust as it would no balancer's.
                        connection = socket.create_connection(target, source_address=(self._address, 0))
                        kept[target] = opened.enter_context(connection)
                        kept[target].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    current, is_answered = kept[target], False
                    scheme = b"https" if isinstance(client, ssl.SSLSocket) else b"http"
                    data = data.replace(b"\r\n", b"\r\nX-Forwarded-Proto: %b\r\n" % scheme, 1)
                if current is None:
                    return b"400 Bad Request"
                current.sendall(data)
            except OSError:
                return None if is_answered and not _REQUEST.match(data) else b"502 Bad Gateway"
        return None if is_answered else b"504 Gateway Timeout"


def _read(connection: socket.socket) -> bytes:
    with suppress(OSError):
        return connection.recv(65_536)
    return b""


def _readable(connections: list[socket.socket], seconds: float) -> list[socket.socket]:
    # Not select(), which takes no descriptor above 1023.
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = dict(poll.poll(seconds * 1000))
    return [connection for connection in connections if connection.fileno() in ready]
