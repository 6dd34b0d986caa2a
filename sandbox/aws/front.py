"""The endpoint that everything in the sandbox calls as AWS."""

import json
import logging
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import httpx
from botocore import xform_name
from werkzeug import Request, Response
from werkzeug.serving import make_server

from sandbox.aws.account import Account
from sandbox.aws.authorities import PUBLIC_ROOTS, Authority
from sandbox.aws.backend import AwsError, Backend, Json
from sandbox.aws.balancers import Balancers
from sandbox.aws.caches import Caches
from sandbox.aws.certificates import Certificates
from sandbox.aws.databases import Databases
from sandbox.aws.definitions import as_stored
from sandbox.aws.ecr import Ecr
from sandbox.aws.faults import Faults, FaultsByInstallation
from sandbox.aws.gateways import Gateways
from sandbox.aws.groups import amend_groups
from sandbox.aws.hosts import Hosts
from sandbox.aws.instances import Instances
from sandbox.aws.ministack_fixes import MiniStackFixes
from sandbox.aws.scaling import Scaling
from sandbox.aws.services import Services
from sandbox.aws.sessions import Sessions
from sandbox.aws.startup import Startup
from sandbox.aws.subnets import Subnets
from sandbox.aws.task import METADATA_PATH, World
from sandbox.aws.tasks import Tasks, service_quota
from sandbox.aws.throttle import Registrations
from sandbox.aws.trail import TOKEN_HEADER, Trail
from sandbox.aws.trust_store import serve_trust_store
from sandbox.aws.upstream import Upstream

logger = logging.getLogger(__name__)

_PER_HOP_HEADERS = {"connection", "content-encoding", "content-length", "date", "expect", "server", "transfer-encoding"}


class Front:
    """A model answers a call by having a method of its name. If each returns None, MiniStack gets the call."""

    def __init__(
        self, port: int, trust_store_port: int, ministack_url: str, folder: Path, stores: Path, programs: Path
    ) -> None:
        """`stores` is where databases keep their files, and `programs` has Postgres, Valkey and OpenSSL."""
        self._port = port
        backend, upstream = Backend(ministack_url), Upstream()
        ecr = Ecr(backend, upstream)
        faults, hosts = FaultsByInstallation(), Hosts(backend)
        self._scaling, self._subnets = Scaling(backend, hosts, faults), Subnets(faults)
        self._trail = Trail(folder.parent / "logs" / "calls.jsonl")
        self._startup, self._instances = Startup(backend, ecr, self._trail), Instances(hosts)
        url, trusted = f"http://127.0.0.1:{port}", stores / PUBLIC_ROOTS
        # As on AWS, RDS's root is not among the public ones.
        amazon, rds = Authority("Sandbox public root"), Authority("Sandbox RDS root")
        trusted.write_bytes(amazon.root)
        serve_trust_store(trust_store_port, amazon=amazon, rds=rds)
        certificates = Certificates(backend, amazon)
        world = World(backend, hosts, self._startup, self._subnets, faults, folder, url, trusted)
        self._balancers, self._databases = Balancers(backend, certificates), Databases(stores, programs, rds)
        # By the version that a query API's requests carry.
        self._servers: dict[str, Callable[[dict[str, str], str], str]] = {
            "2014-10-31": self._databases.amend,
            "2015-02-02": Caches(stores, programs, trusted).amend,
            "2015-12-01": self._balancers.amend,
        }
        self._tasks = tasks = Tasks(world)
        self._services, self._account, self._faults = Services(tasks, self._balancers), Account(backend, faults), faults
        self._hosts, self._gateways = hosts, Gateways()
        self._models: dict[str, list[object]] = {
            "AmazonEC2ContainerServiceV20141113": [
                hosts,
                self._scaling,
                tasks,
                self._services,
                Registrations(),
                self._account,
            ],
            "AmazonEC2ContainerRegistry_V20150921": [self._account, ecr],
            "AmazonSSM": [Sessions(backend, tasks)],
            "AWSFreeTierService": [self._account],
            "AWSOrganizationsV20161128": [self._account],
            "Logs_20140328": [self._account],
            "CertificateManager": [certificates],
        }
        self._controls: dict[str, Callable[[Json], Json]] = {
            "/_sandbox/age-cache": ecr.age,
            "/_sandbox/agent": hosts.set_agent,
            "/_sandbox/database-certificate": self._databases.set_certificate,
            "/_sandbox/fail-registration": hosts.fail_registration,
            "/_sandbox/faults": faults.set,
            "/_sandbox/freeze": tasks.freeze,
            "/_sandbox/health": tasks.health,
            "/_sandbox/host": hosts.set_condition,
            "/_sandbox/image-files": self._startup.set_image_files,
            "/_sandbox/image-programs": self._startup.set_image_programs,
            "/_sandbox/interrupt": tasks.interrupt,
            "/_sandbox/kill": tasks.kill,
            "/_sandbox/lose-provider": hosts.lose_provider,
            "/_sandbox/reset-hosts": self._reset,
            "/_sandbox/images": upstream.publish_image,
            "/_sandbox/logins": upstream.set_login,
            "/_sandbox/run-task-requests": lambda _: {"requests": tasks.requests},
        }
        self._fixes = MiniStackFixes()
        # A Lambda invocation can take 15 minutes.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=5)
        self._ministack = httpx.Client(base_url=ministack_url, timeout=920, limits=limits)

    def serve(self) -> None:
        for step in (self._scaling.scale, self._services.reconcile):
            threading.Thread(target=_repeat, args=[step], daemon=True).start()
        make_server("127.0.0.1", self._port, Request.application(self._respond), threaded=True).serve_forever()

    def _reset(self, request: Json) -> Json:
        self._startup.reseed()
        return self._scaling.reset(request)

    def _respond(self, request: Request) -> Response:
        self._trail.note_request(request)
        faults = self._faults.of_caller(request.headers.get(TOKEN_HEADER, ""), request.user_agent.string)
        if request.get_data().startswith(b"Action=") and (images := self._account.answer(request.get_data(), faults)):
            return Response(images)
        if request.get_data().startswith(b"Action=") and (
            response := self._answer_ec2(request) or self._answer_query(request)
        ):
            return response
        try:
            answer = self._answer(request, faults)
        except AwsError as error:
            return _json({"__type": error.code, "message": str(error)}, status=error.status)
        return self._forward(request, faults) if answer is None else _json(answer)

    def _answer(self, request: Request, faults: Faults) -> Json | None:
        if control := self._controls.get(request.path):
            return control(json.loads(request.get_data()))
        if request.path.startswith(METADATA_PATH) and request.path.endswith("/task"):
            return self._tasks.metadata(request.path.removeprefix(METADATA_PATH).removesuffix("/task"))
        service, _, action = request.headers.get("X-Amz-Target", "").partition(".")
        if action in faults.denied:
            raise AwsError("AccessDeniedException", f"The caller is not authorized to perform: {action}")
        if action == "GetServiceQuota":
            return service_quota(json.loads(request.get_data()), faults)
        for model in self._models.get(service, ()):
            method = getattr(model, xform_name(action), None)
            answer: Json | None = method(json.loads(request.get_data())) if method else None
            if answer is not None:
                return answer
        return self._fixes.answer(action, request.get_data())

    def _answer_ec2(self, request: Request) -> Response | None:
        sent = dict(parse_qsl(request.get_data().decode()))
        try:
            answer = self._instances.answer(sent) or self._gateways.answer(sent)
        except AwsError as error:
            errors = {"Errors": {"Error": {"Code": error.code, "Message": str(error)}}}
            return Response(_xml("Response", errors), error.status)
        return None if answer is None else Response(answer)

    def _answer_query(self, request: Request) -> Response | None:
        sent = dict(parse_qsl(request.get_data().decode()))
        action, name = sent["Action"], xform_name(sent["Action"])
        models = (self._scaling, self._balancers, self._account)
        method = next((getattr(model, name) for model in models if hasattr(model, name)), None)
        try:
            self._databases.check(sent)
            answer = method(sent) if method else None
        except AwsError as error:
            return Response(_xml("ErrorResponse", {"Error": {"Code": error.code, "Message": str(error)}}), error.status)
        return None if answer is None else Response(_xml(f"{action}Response", {f"{action}Result": answer}))

    def _forward(self, request: Request, faults: Faults) -> Response:
        body = self._fixes.request(request.path, request.get_data())
        if request.headers.get("X-Amz-Target", "").endswith(".RegisterTaskDefinition"):
            body = as_stored(body)
        headers = {name: value for name, value in request.headers if name.lower() not in _PER_HOP_HEADERS}
        headers.pop(TOKEN_HEADER, None)
        # A request that comes here as to a proxy names its host too.
        target = re.sub(r"^http://[^/]*", "", request.environ["RAW_URI"])
        reply = self._ministack.request(request.method, target, headers=headers, content=body)
        headers = {name: value for name, value in reply.headers.items() if name not in _PER_HOP_HEADERS}
        content = self._fixes.reply(body, reply.content) if reply.is_success else reply.content
        if body.startswith(b"Action=DescribeSubnets"):
            content = self._subnets.amend(content)
        # The provider's SDK sorts the parameters, so the action need not be the first.
        if reply.is_success and re.match(rb"(Ac\w+=[^&]*&)?Action=", body):
            sent = dict(parse_qsl(body.decode()))
            text = self._gateways.amend(sent, content.decode(), faults)
            if serve := self._servers.get(sent.get("Version", "")):
                text = serve(sent, text)
            is_groups = sent["Action"] == "DescribeAutoScalingGroups"
            content = (amend_groups(sent, text, list(self._hosts.all)) if is_groups else text).encode()
        return Response(content, reply.status_code, headers)


def _json(body: Json, status: int = 200) -> Response:
    return Response(json.dumps(body), status, content_type="application/x-amz-json-1.1")


def _xml(name: str, value: object) -> str:
    if isinstance(value, dict):
        inner = "".join(_xml(key, item) for key, item in value.items())
    else:
        inner = "".join(_xml("member", item) for item in value) if isinstance(value, list) else escape(str(value))
    return f"<{name}>{inner}</{name}>"


def _repeat(step: Callable[[], None]) -> None:
    while True:
        try:
            step()
        except Exception:
            # What a step reads can vanish under it during a destroy.
            logger.exception("%s failed", step.__qualname__)
        time.sleep(1)
