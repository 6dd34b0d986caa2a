"""Starts and stops the sandbox: MiniStack, the front with its models, and a Prefect server."""

import base64
import json
import os
import ssl
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import httpx
from prefect.client.orchestration import SyncPrefectClient

from cdktf_prefect_ecs.clients.servers import find_servers
from sandbox.aws import trust_store
from sandbox.aws.authorities import PUBLIC_ROOTS
from sandbox.aws.backend import ACCOUNT, REGION, Backend, Json
from sandbox.aws.read_only import BUBBLEWRAP_VARIABLE, working_bubblewrap
from sandbox.postgres import postgres
from sandbox.processes import Server, free_port, kill_server

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
SANDBOX_BIN = TOOLS / "sandbox" / "bin"
RESOLVER = ROOT / "sandbox" / "resolver"

AUTH_STRING = "admin:sandbox-password"
DOCKER_HUB_LOGIN = "sandbox:sandbox-token"


def image_of(environment: str) -> str:
    """The name of Prefect's image that holds what a category of the Pipfile does."""
    locked = json.loads((ROOT / "Pipfile.lock").read_text(encoding="utf-8"))[environment]
    versions = {name: each["version"].removeprefix("==") for name, each in locked.items()}
    if "prefect-aws" in versions:
        return f"prefecthq/prefect-aws:{versions['prefect-aws']}-python3.12-prefect{versions['prefect']}"
    return f"prefecthq/prefect:{versions['prefect']}-python3.13"


class Sandbox:
    """Everything listens on loopback, and gets an environment with none of the user's credentials in it."""

    def __init__(
        self,
        folder: Path,
        *,
        auth_string: str | None = AUTH_STRING,
        postgres: bool = False,
        prefect_program: Path | None = SANDBOX_BIN / "prefect",
    ) -> None:
        """Without a `prefect_program` there is no Prefect, until a stack deploys one."""
        self._prefect_program = prefect_program
        self._wants_postgres, self._database = postgres, ExitStack()
        self._database_settings: dict[str, str] = {}
        self.folder = folder
        self.auth_string = auth_string
        self._ministack_port, self._aws_port, self._prefect_port = free_port(), free_port(), free_port()
        self.aws_url = f"http://127.0.0.1:{self._aws_port}"
        self.ui_url = f"http://127.0.0.1:{self._prefect_port}"
        self.prefect_url = f"{self.ui_url}/api"
        self.prefect_settings: dict[str, str] = {}
        """What else a Prefect client needs, to trust a deployed server."""
        self.proxy_port, self.trusted_certificate = free_port(), folder / "trusted.pem"
        """Prefect's server sends notifications through this proxy, so they reach only a test that listens there."""
        self.backend = Backend(self.aws_url)
        self._servers: dict[str, Server] = {}
        self.environment = {
            "PATH": os.pathsep.join([str(SANDBOX_BIN), os.defpath]),
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "AWS_ENDPOINT_URL": self.aws_url,
            "AWS_ACCESS_KEY_ID": ACCOUNT,
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CHECKPOINT_DISABLE": "1",
            "DO_NOT_TRACK": "1",
            "PYTHONUNBUFFERED": "1",
        }

    def __enter__(self) -> Self:
        for name in ("home", "tmp", "logs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        try:
            if self._wants_postgres:
                url = self._database.enter_context(postgres(TOOLS / "conda" / "bin"))
                self._database_settings = {
                    "PREFECT_SERVER_DATABASE_CONNECTION_URL": url,
                    # At the default of 5, a burst spends the server's time on opening connections.
                    "PREFECT_SERVER_DATABASE_SQLALCHEMY_POOL_SIZE": "20",
                }
            self._start_prefect()
            self._start_aws()
            for server in self._servers.values():
                server.wait_until_ready()
            self._fill_docker_hub()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._servers:
            self._servers.popitem()[1].stop()
        self._database.close()

    def __getstate__(self) -> dict[str, object]:
        """A pickled copy lets another process use the running sandbox. It stops only servers that it starts itself."""
        return vars(self) | {"_servers": {}, "_database": ExitStack()}

    def aws(self, service: str, account: str = ACCOUNT) -> Any:
        return self.backend.client(service, account)

    def prefect(self) -> SyncPrefectClient:
        settings = {"trust_env": False, "verify": self.tls()}
        return SyncPrefectClient(self.prefect_url, auth_string=self.auth_string, httpx_settings=settings)

    def tls(self) -> ssl.SSLContext:
        """Trusts only the deployed server's authority, and checks as strictly as Python does from 3.13."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        if roots := self.prefect_settings.get("PREFECT_API_SSL_CERT_FILE"):
            context.load_verify_locations(roots)
        return context

    def use_server(self, name: str) -> None:
        """From now on, Prefect is the deployed `PrefectServer` of this name."""
        server = find_servers(self.aws("ecs"))[name]
        self.prefect_url, self.ui_url = server.api_url, server.api_url.removesuffix("/api")
        self.auth_string = self.aws("secretsmanager").get_secret_value(SecretId=server.login_arn)["SecretString"]
        self.prefect_settings = {}
        if server.certificate:
            (roots := self.folder / f"{name}.pem").write_bytes(base64.b64decode(server.certificate))
            self.prefect_settings = {"PREFECT_API_SSL_CERT_FILE": str(roots)}

    def stop_prefect(self) -> None:
        kill_server(self._prefect_pid)

    def start_prefect(self, auth_string: str | None = None) -> None:
        """Start the stopped server again, with its data, and with a new auth string if one is given."""
        self.auth_string = auth_string or self.auth_string
        self._start_prefect()
        self._servers["prefect"].wait_until_ready()

    def publish_upstream(self, host: str, path: str, tag: str, **more: object) -> Json:
        """Put an image on a public registry."""
        return self.control("images", host=host, path=path, tag=tag, **more)

    def require_login(self, host: str, login: str) -> None:
        username, _, token = login.partition(":")
        self.control("logins", host=host, username=username, token=token)

    def push(self, repository_url: str, tag: str) -> str:
        """Put an image into an ECR repository, and return its name."""
        host, _, repository = repository_url.partition("/")
        manifest = json.dumps({"schemaVersion": 2, "config": {"digest": tag}, "layers": []})
        self.aws("ecr", host.partition(".")[0]).put_image(
            repositoryName=repository, imageManifest=manifest, imageTag=tag
        )
        return f"{repository_url}:{tag}"

    def set_faults(self, installation: str, **faults: object) -> None:
        """Replace an installation's faults with these, which are fields of `Faults`."""
        self.control("faults", installation=installation, faults=faults)

    def run_task_requests(self) -> list[Json]:
        return list(self.control("run-task-requests")["requests"])

    def control(self, name: str, **body: object) -> Json:
        return dict(httpx.post(f"{self.aws_url}/_sandbox/{name}", json=body, trust_env=False).raise_for_status().json())

    def _fill_docker_hub(self) -> None:
        # The only Prefect images are those that the sandbox can really run.
        for environment in (each for each in ("sandbox", "newest", "oldest") if (TOOLS / each).exists()):
            path, _, tag = image_of(environment).partition(":")
            self.publish_upstream("registry-1.docker.io", path, tag)
            self.control("image-programs", ending=f"{path}:{tag}", folder=str(TOOLS / environment / "bin"))
        self.publish_upstream("registry-1.docker.io", "library/python", "3.12")
        self.require_login("registry-1.docker.io", DOCKER_HUB_LOGIN)

    def _start(self, name: str, command: list[str | Path], ready_url: str, **environment: str) -> None:
        log = self.folder / "logs" / f"{name}.log"
        self._servers[name] = Server(command, self.environment | environment, log=log, ready_url=ready_url)

    def _start_prefect(self) -> None:
        if self._prefect_program is None:
            return
        self._start(
            "prefect",
            [self._prefect_program, "server", "start", "--host", "127.0.0.1", "--port", str(self._prefect_port)],
            f"{self.prefect_url}/health",
            PREFECT_HOME=str(self.folder / "prefect"),
            PREFECT_API_URL=self.prefect_url,
            PREFECT_SERVER_CSRF_PROTECTION_ENABLED="true",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            PREFECT_SERVER_UI_STATIC_DIRECTORY=str(self.folder / "prefect-ui"),
            HTTPS_PROXY=f"http://127.0.0.1:{self.proxy_port}",
            REQUESTS_CA_BUNDLE=str(self.trusted_certificate),
            **self._database_settings,
            **({"PREFECT_SERVER_API_AUTH_STRING": self.auth_string} if self.auth_string else {}),
        )
        self._prefect_pid = self._servers["prefect"].pid

    def _start_aws(self) -> None:
        ministack_url, trust_store_port = f"http://127.0.0.1:{self._ministack_port}", free_port()
        # Postgres may run as another user, who cannot enter root's folders.
        stores = Path(self._database.enter_context(tempfile.TemporaryDirectory(prefix="sandbox-stores-")))
        stores.chmod(0o755)
        self.public_roots = stores / PUBLIC_ROOTS
        self._start(
            "ministack",
            [TOOLS / "emulator" / "bin" / "python", "-P", ROOT / "sandbox" / "run_ministack.py"],
            f"{ministack_url}/_ministack/health",
            BIND_HOST="127.0.0.1",
            GATEWAY_PORT=str(self._ministack_port),
            MINISTACK_REGION=REGION,
            SFTP_ENABLED="0",
            IOT_MTLS_ENABLED="0",
            # No Docker: MiniStack would otherwise find the user's, and manage containers in it.
            DOCKER_HOST=f"unix://{self.folder}/no-docker.sock",
            # Lambda's functions inherit these.
            PYTHONPATH=str(RESOLVER),
            SANDBOX_SITES=json.dumps({f"{trust_store.HOST}:443": trust_store_port}),
            SSL_CERT_FILE=str(self.public_roots),
        )
        folders = (self.folder / "tasks", stores, TOOLS / "conda" / "bin")
        if not (bubblewrap := working_bubblewrap(TOOLS / "image" / "bin")):
            warnings.warn("bubblewrap does not work here, so containers get no read-only root.", stacklevel=1)
        self._start(
            "front",
            [sys.executable, "-m", "sandbox.aws", str(self._aws_port), str(trust_store_port), ministack_url, *folders],
            f"{self.aws_url}/_ministack/health",
            PYTHONPATH=str(ROOT),
            **{BUBBLEWRAP_VARIABLE: bubblewrap or ""},
        )
