"""Stands in for AWS's session-manager-plugin. It takes the same arguments, and forwards over plain TCP."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from urllib.parse import urlsplit

from sandbox.relay import Relay

if __name__ == "__main__":
    session, _region, operation, _profile, request, _endpoint = sys.argv[1:]
    if operation != "StartSession":
        sys.exit(f"Unknown operation {operation}.")
    session = os.environ.get(session, session)
    (port,) = json.loads(request)["Parameters"]["localPortNumber"]
    far_end = urlsplit(json.loads(session)["StreamUrl"])
    with Relay(far_end.geturl(), port=int(port)) as relay:
        # When the real one cannot resume a session, it stays alive and forwards nothing. It ends a session on SIGINT.
        signal.signal(signal.SIGUSR1, lambda *_: relay.stop())
        signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        print(f"Port {port} opened for sessionId {json.loads(session)['SessionId']}.", flush=True)
        # The real one ends when the task's agent goes away.
        with suppress(OSError):
            while True:
                socket.create_connection((far_end.hostname, far_end.port or 0)).close()
                time.sleep(2)
