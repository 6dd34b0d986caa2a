"""One deployment in the sandbox, which every drill shares."""

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from botocore.exceptions import ReadTimeoutError

from sandbox.aws.backend import Json
from sandbox.aws.containers import STAND_IN_TAG
from sandbox.drills.plan import NAME, POOLS, SWEEP_SECONDS
from sandbox.local import ROOT, Sandbox
from sandbox.processes import wait_for
from sandbox.project import Project


class Arena:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox, self.project = sandbox, Project(sandbox, app="sandbox.drills.app")
        self.project.deploy().require_success()
        self.repository = str(self.project.outputs()["production_etl_image_repository"])
        self.stand_in = sandbox.push(self.repository, STAND_IN_TAG)
        self.ecs = sandbox.aws("ecs")
        self.figures: list[Json] = []
        """What each sweep reported of the pools."""

    def set_faults(self, **faults: object) -> None:
        self.sandbox.control("faults", **faults)

    def sweep(self) -> Json:
        reply = self.sandbox.aws("lambda").invoke(FunctionName=f"{NAME}-controller", Payload='{"sweep":true}')
        result: Json = json.load(reply["Payload"])
        if "pools" in result:
            self.figures.append(result["pools"])
        return result

    @contextmanager
    def sweeping(self) -> Iterator[None]:
        """EventBridge's schedule, in the sandbox's time. It cannot itself fire more than once a minute."""
        over = threading.Event()

        def repeat() -> None:
            while not over.wait(SWEEP_SECONDS):
                # EventBridge does not wait for a slow sweep either.
                with suppress(ReadTimeoutError):
                    self.sweep()

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def cli(self, *arguments: str) -> str:
        command = [str(ROOT / ".venv" / "bin" / "prefect-ecs"), *arguments]
        return subprocess.check_output(command, env=self.project.environment, text=True, stderr=subprocess.PIPE).strip()

    def flow_tasks(self) -> list[Json]:
        """The live tasks of flow runs, each with its tags as a dict."""
        pages = self.ecs.get_paginator("list_tasks").paginate(cluster=NAME)
        return [
            {**task, "tags": {tag["key"]: tag["value"] for tag in task["tags"]}}
            for page in pages
            if page["taskArns"]
            for task in self.ecs.describe_tasks(cluster=NAME, tasks=page["taskArns"], include=["TAGS"])["tasks"]
            if not task["group"].startswith("service:")
        ]

    def hosts(self) -> list[str]:
        return list(self.ecs.list_container_instances(cluster=NAME)["containerInstanceArns"])

    def group(self) -> Json:
        return dict(self.sandbox.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"][0])

    def reset(self, *, warm_hosts: int = 1) -> None:
        """No faults, no tasks, only the warm hosts, and every limit back at its ceiling."""
        self.set_faults()
        for host in self.hosts():
            self.sandbox.control("agent", host=host, connected=True)
        for task in self.flow_tasks():
            self.sandbox.control("kill", task=task["taskArn"])
        name = self.group()["AutoScalingGroupName"]
        self.sandbox.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=name, MinSize=warm_hosts)
        self.sandbox.control("reset-hosts")

        def limits_are_back() -> bool:
            pools = self.sweep().get("pools", {})
            return all(pools.get(name, {}).get("Limit") == pool.limit for name, pool in POOLS.items())

        wait_for("the limits to recover", limits_are_back)
        self.figures.clear()


@contextmanager
def open_arena(folder: Path, *, postgres: bool = True) -> Iterator[Arena]:
    with Sandbox(folder, postgres=postgres) as sandbox:
        yield Arena(sandbox)
