"""What a release leaves stored, read from a sandbox that it is deployed in."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import pytest

from sandbox.local import ROOT


@dataclass(frozen=True)
class Release:
    commit: str
    suffix: str
    """Ends the names of its stack and its Prefect objects, so that releases can share a sandbox."""

    @property
    def installation(self):
        return f"production{self.suffix}-etl"

    @property
    def folder(self):
        return Path(__file__).parent / self.commit

    def __str__(self):
        return self.commit


FIRST, LAST = RELEASES = Release("e280346", ""), Release("f3b2266", "-f3b")


def check_out(folder, release=FIRST):
    """The release's library."""
    command = ["git", "archive", "--format=zip", release.commit, "constructs"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"This copy lacks the released commit {release}. In a shallow clone, run `git fetch --unshallow`.")
    with ZipFile(io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


@contextmanager
def using(project, library, **settings):
    """The project's commands import the library that `check_out` has put there."""
    checkout, path = project.environment, library / "constructs"
    project.environment = checkout | {"PYTHONPATH": f"{path}{os.pathsep}{ROOT}", **settings}
    where = [sys.executable, "-c", "import cdktf_prefect_ecs as package; print(package.__file__)"]
    assert subprocess.check_output(where, cwd=project.folder, env=project.environment, text=True).startswith(str(path))
    yield
    project.environment = checkout


def pinned(name, release=FIRST):
    return json.loads((release.folder / f"{name}.json").read_text(encoding="utf-8"))


def write_records(folder, release, sandbox, project, client, runs_by_name):
    """To pin a new release, add it to RELEASES, run tests/deploys/test_upgrade.py, and copy this folder here."""

    def owned(path):
        found = client.request("POST", path, json={}).json()
        return [each for each in found if f"/{release.installation}" in (each["description"] or "")]

    api = subprocess.check_output([sys.executable, "-m", "tests.released.api"], env=project.environment)
    records = {
        "table": sandbox.aws("dynamodb").scan(TableName=f"{release.installation}-controller")["Items"],
        "invocations": {
            resource["name"]: json.loads(instance["attributes"]["input"])
            for resource in project.state()["resources"]
            if resource["type"] == "aws_lambda_invocation"
            for instance in resource["instances"]
        },
        "pools": owned("/work_pools/filter"),
        "automations": owned("/automations/filter"),
        "runs": {
            name: {
                "run": client.request("GET", "/flow_runs/{id}", path_params={"id": id}).json(),
                "states": client.request("GET", "/flow_run_states/", params={"flow_run_id": str(id)}).json(),
                "inputs": client.request(
                    "POST", "/flow_runs/{id}/input/filter", path_params={"id": id}, json={"prefix": "", "limit": 100}
                ).json(),
            }
            for name, id in runs_by_name.items()
        },
        "archive": _archived_events(sandbox, release.installation),
    }
    folder.mkdir()
    (folder / "api.json").write_bytes(api)
    for name, record in records.items():
        text = json.dumps(record, indent=1, sort_keys=True)
        for local in (sandbox.folder, ROOT):
            text = text.replace(str(local), "/srv")
        text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:4200", text)
        (folder / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")


def _archived_events(sandbox, installation):
    logs = sandbox.aws("logs")
    (group,) = [
        each["logGroupName"]
        for each in logs.describe_log_groups()["logGroups"]
        if each["logGroupName"].endswith(f"{installation}-archive")
    ]
    return [json.loads(event["message"]) for event in logs.filter_log_events(logGroupName=group)["events"]]
