"""Real Prefect on a laptop and in a pool's task, with one server and one S3 on loopback."""

import json
import os
import shlex
import subprocess
import tempfile
import threading
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import boto3
from prefect.client.orchestration import SyncPrefectClient
from prefect.states import Pending, Scheduled
from prefect.utilities.templating import apply_values
from werkzeug import Response
from werkzeug.serving import make_server

from cdktf_prefect_ecs.contract.names import RESULT_BLOCK_TYPE
from cdktf_prefect_ecs.controller.provision import blocks
from cdktf_prefect_ecs.flow_task.default_storage import BLOCK_VARIABLE
from sandbox.local import ROOT, TOOLS
from sandbox.processes import Server, free_port

FLOWS = ROOT / "tests" / "flows" / "everyday.py"
BUCKET = "results"
_QUIET = {"AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1", "LANG": "C.UTF-8"}
_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
_COPIED = "import json, prefect.workers.base as w; print(json.dumps(w.BaseJobConfiguration._base_environment()))"


def variables_of(container):
    return {each["name"]: each["value"] for each in container["environment"]}


@dataclass
class SideBySide:
    folder: Path
    image: Path
    """A virtual environment."""
    client: SyncPrefectClient
    s3: object
    reach: dict[str, str]
    job: dict
    worker: dict[str, str]

    @cached_property
    def added(self):
        """All that a flow gets from us: the task definition's variables, and the settings that its worker copies."""
        worker = self.worker | {"PREFECT_API_URL": self.reach["PREFECT_API_URL"], "HOME": str(self.folder)}
        copied = json.loads(
            self.on_a_laptop(shlex.join([str(TOOLS / "sandbox/bin/python"), "-c", _COPIED]), **worker).splitlines()[-1]
        )
        return variables_of(self.job["task_definition"]["containerDefinitions"][0]) | copied

    def on_a_laptop(self, command, **settings):
        """Each call has a disk of its own."""
        disk = tempfile.mkdtemp(dir=self.folder)
        path = os.pathsep.join([str(self.image / "bin"), os.defpath])
        own = {"PATH": path, "HOME": disk, "TMPDIR": disk, "LEDGER": f"{disk}/ledger"}
        done = subprocess.run(
            shlex.split(command), env=self.reach | own | settings, cwd=disk, capture_output=True, text=True, timeout=900
        )
        self.last_log = done.stderr
        return done.stdout

    def in_a_task(self, command=None, *, run=None, **settings):
        run = run or self.new_run("answer")
        self.client.set_flow_run_state(run, Scheduled(), force=True)
        # As a worker does. Only a state that is not forced takes a slot.
        self.client.set_flow_run_state(run, Pending())
        self.client.update_flow_run(run, infrastructure_pid="cluster::the-task")
        command = apply_values(self.job["command"], {"command": command})
        return self.on_a_laptop(command, **self.added | {"PREFECT__FLOW_RUN_ID": str(run)} | settings)

    def new_run(self, flow, file=FLOWS, **of_deployment):
        deployment = self.client.create_deployment(
            self.client.create_flow_from_name(flow),
            uuid.uuid4().hex,
            entrypoint=f"{file.name}:{flow}",
            pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": str(file.parent)}}],
            **of_deployment,
        )
        return self.client.create_flow_run_from_deployment(deployment).id

    def outcomes(self, where, **settings):
        output = where(f"python {FLOWS}", **settings)
        assert output, self.last_log
        return json.loads(output.splitlines()[-1])

    def add_bucket(self, bucket, block):
        self.s3.create_bucket(Bucket=bucket)
        return blocks.create(self.client, RESULT_BLOCK_TYPE, block, {"bucket_name": bucket}, module="prefect_aws")

    def stored(self):
        return {each["Key"] for each in self.s3.list_objects_v2(Bucket=BUCKET).get("Contents", [])}


@contextmanager
def side_by_side(folder, image, *, job, worker):
    ports = {name: free_port() for name in ("prefect", "s3")}
    api, s3_url = f"http://127.0.0.1:{ports['prefect']}/api", f"http://127.0.0.1:{ports['s3']}"
    base = _QUIET | {"HOME": str(folder), "TMPDIR": str(folder), "PATH": os.defpath}
    plain = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "PREFECT_SERVER_UI_ENABLED": "false", "PREFECT_API_URL": api}
    emulator = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(ports["s3"]), "SFTP_ENABLED": "0"}
    emulator |= {"IOT_MTLS_ENABLED": "0", "DOCKER_HOST": f"unix://{folder}/no-docker.sock"}
    start_prefect = [image / "bin/prefect", "server", "start", "--host", "127.0.0.1", "--port", str(ports["prefect"])]
    start_s3 = [TOOLS / "emulator/bin/python", "-P", ROOT / "sandbox/run_ministack.py"]
    with ExitStack() as running:
        servers = []
        for name, command, settings, ready_url in (
            ("prefect", start_prefect, plain, f"{api}/health"),
            ("s3", start_s3, emulator, f"{s3_url}/_ministack/health"),
        ):
            servers.append(Server(command, base | settings, log=folder / f"{name}.log", ready_url=ready_url))
            running.callback(servers[-1].stop)
        for server in servers:
            server.wait_until_ready()
        agent = make_server("127.0.0.1", 0, Response(json.dumps({"TaskARN": "the-task"})))
        threading.Thread(target=agent.serve_forever, args=[0.01], daemon=True).start()
        running.callback(agent.shutdown)
        reach = _QUIET | _KEYS | {"PREFECT_API_URL": api, "AWS_ENDPOINT_URL": s3_url}
        reach["ECS_CONTAINER_METADATA_URI_V4"] = f"http://127.0.0.1:{agent.port}"
        client = running.enter_context(SyncPrefectClient(api, httpx_settings={"trust_env": False}))
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
        sides = SideBySide(folder, image, client, boto3.client("s3", endpoint_url=s3_url, **keys), reach, job, worker)
        block = variables_of(job["task_definition"]["containerDefinitions"][0])[BLOCK_VARIABLE]
        sides.add_bucket(BUCKET, block.partition("/")[2])
        yield sides
