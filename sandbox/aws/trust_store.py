"""The site from which RDS's root certificates are downloaded."""

import threading

from werkzeug import Request, Response
from werkzeug.serving import make_server

from sandbox.aws.authorities import Authority
from sandbox.aws.backend import REGION

HOST = "truststore.pki.rds.amazonaws.com"


def serve_trust_store(port: int, *, amazon: Authority, rds: Authority) -> None:
    def respond(request: Request) -> Response:
        is_bundle = request.path in (f"/{scope}/{scope}-bundle.pem" for scope in (REGION, "global"))
        return Response(rds.root) if is_bundle else Response("AccessDenied", 403)

    context = amazon.issue(HOST).context()
    server = make_server("127.0.0.1", port, Request.application(respond), threaded=True, ssl_context=context)
    threading.Thread(target=server.serve_forever, daemon=True).start()
