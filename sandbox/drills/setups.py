"""The set-ups that a drill compares. All use the same cluster, hosts, subnets and execution roles."""

import json
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache

from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate

from cdktf_prefect_ecs import Ec2
from sandbox.aws.backend import REGION, Json
from sandbox.drills import stored
from sandbox.drills.installation import Installation
from sandbox.drills.plan import NAME, SPOT, TIMINGS
from sandbox.drills.workers import with_stock_worker
from sandbox.local import SANDBOX_BIN
from sandbox.processes import wait_for

PATIENCE = "PREFECT_INTEGRATIONS_AWS_ECS_WORKER_"
"""How the worker's settings for RunTask and for registration begin."""


@dataclass(frozen=True)
class Ours:
    """The product."""

    label: str = "ours"
    capacity: str | None = None
    """A pool to play on in place of the drill's."""
    change: Callable[[Installation, str], AbstractContextManager[object]] = lambda installation, pool: nullcontext()
    """Alters the deployed pool for the trial. The tests take a defence out with it."""
    is_rival: bool = False
    """What a user would build from the product without the feature that a drill tries. It need not be clean."""

    @contextmanager
    def pool(self, installation: Installation, capacity: str) -> Iterator[str]:
        with self.change(installation, capacity), installation.sweeping():
            yield capacity


@dataclass(frozen=True)
class Stock:
    """Prefect's default template and worker, with its observer. Only the worker's polling is sped up, as ours is."""

    label: str = "stock"
    strategy: bool = False
    tuned: bool = False
    """Has our pool's limit and our worker's patience, and reuses task definitions."""
    host_wait_minutes: int = 10
    """How long ECS lets a task wait for a host."""

    @contextmanager
    def pool(self, installation: Installation, capacity: str) -> Iterator[str]:
        name = f"stock-{uuid.uuid4().hex[:6]}"
        limit = installation.pools[capacity].limit if self.tuned else None
        with installation.sandbox.prefect() as client:
            ours = client.read_work_pool(capacity).base_job_template["job_configuration"]
            template = json.loads(_default_template(installation))
            for variable, value in self._defaults(installation, capacity, ours).items():
                template["variables"]["properties"][variable]["default"] = value
            client.create_work_pool(
                WorkPoolCreate(name=name, type="ecs", base_job_template=template, concurrency_limit=limit)
            )
        with (
            # Our controller would replace the broken hosts under this set-up too.
            stored.without_host_care(installation, capacity),
            _observer_queue(installation, name),
            _worker(installation, name, like=capacity, patient=self.tuned),
        ):
            yield name
            with installation.sandbox.prefect() as client:
                client.update_work_pool(name, WorkPoolUpdate(is_paused=True))

    def _defaults(self, installation: Installation, capacity: str, ours: Json) -> Json:
        request, size = ours["task_run_request"], installation.pools[capacity].task
        is_ec2 = isinstance(installation.pools[capacity].capacity, Ec2)
        defaults = {
            "cluster": ours["cluster"],
            "execution_role_arn": ours["task_definition"]["executionRoleArn"],
            "prefect_api_auth_string_secret_arn": ours["prefect_api_auth_string_secret_arn"],
            "launch_type": "EC2" if is_ec2 else "FARGATE_SPOT" if capacity == SPOT else "FARGATE",
            "cpu": size.cpu,
            "memory": size.memory_mib,
        }
        if self.strategy and is_ec2:
            defaults["capacity_provider_strategy"] = request["capacityProviderStrategy"]
        if self.tuned:
            defaults["match_latest_revision_in_family"] = True
        if not is_ec2:
            network = request["networkConfiguration"]["awsvpcConfiguration"]
            (subnet, *_) = installation.sandbox.aws("ec2").describe_subnets(SubnetIds=network["subnets"])["Subnets"]
            defaults |= {"vpc_id": subnet["VpcId"], "network_configuration": network}
        return defaults


SetUp = Ours | Stock

OURS, STOCK = Ours(), Stock()
WITH_STOCK_WORKER = Ours("ours, with a stock worker", change=with_stock_worker)
EXPERT = Stock("expert", strategy=True, tuned=True)
STRATEGY_10, STRATEGY_30 = (
    Stock(f"strategy, ECS waits {minutes} min", strategy=True, host_wait_minutes=minutes) for minutes in (10, 30)
)


@cache
def _default_template(installation: Installation) -> str:
    source = "import json, prefect_aws.workers as w; print(json.dumps(w.ECSWorker.get_default_base_job_template()))"
    return subprocess.check_output(
        [SANDBOX_BIN / "python", "-c", source], env=installation.sandbox.environment, text=True
    )


@contextmanager
def _observer_queue(installation: Installation, name: str) -> Iterator[None]:
    sqs, events = installation.sandbox.aws("sqs"), installation.sandbox.aws("events")
    url = sqs.create_queue(QueueName=name)["QueueUrl"]
    queue = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    # An observer crashes the run of any task that it hears of, and other drills share the cluster.
    own_tasks = {"detail-type": ["ECS Task State Change"], "detail": {"group": [{"prefix": f"family:prefect_{name}_"}]}}
    rule = events.put_rule(Name=name, EventPattern=json.dumps(own_tasks))["RuleArn"]
    grant = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Action": "sqs:SendMessage"}
    policy = {"Statement": [{**grant, "Resource": queue, "Condition": {"ArnEquals": {"aws:SourceArn": rule}}}]}
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps(policy)})
    events.put_targets(Rule=name, Targets=[{"Id": "observer", "Arn": queue}])
    try:
        yield
    finally:
        events.remove_targets(Rule=name, Ids=["observer"])
        events.delete_rule(Name=name)
        sqs.delete_queue(QueueUrl=url)


@contextmanager
def _worker(installation: Installation, pool: str, *, like: str, patient: bool) -> Iterator[None]:
    ecs = installation.ecs
    (service,) = ecs.describe_services(cluster=NAME, services=[f"{NAME}-{like}-worker"])["services"]
    ours = ecs.describe_task_definition(taskDefinition=service["taskDefinition"])["taskDefinition"]
    settings = {
        "AWS_DEFAULT_REGION": REGION,
        "PREFECT_API_URL": installation.sandbox.prefect_url,
        "PREFECT_INTEGRATIONS_AWS_ECS_OBSERVER_SQS_QUEUE_NAME": pool,
        "PREFECT_WORKER_QUERY_SECONDS": str(TIMINGS.worker_poll_seconds),
        "PREFECT_WORKER_PREFETCH_SECONDS": str(TIMINGS.worker_prefetch_seconds),
    }
    if patient:
        given = ours["containerDefinitions"][0]["environment"]
        settings |= {each["name"]: each["value"] for each in given if each["name"].startswith(PATIENCE)}
    container = {
        **{key: ours["containerDefinitions"][0][key] for key in ("name", "image", "secrets")},
        "command": ["prefect", "worker", "start", "--pool", pool, "--type", "ecs"],
        "environment": [{"name": name, "value": value} for name, value in settings.items()],
    }
    kept = ("cpu", "memory", "networkMode", "requiresCompatibilities", "executionRoleArn")
    ecs.register_task_definition(family=pool, containerDefinitions=[container], **{key: ours[key] for key in kept})
    ecs.create_service(
        cluster=NAME,
        serviceName=f"{NAME}-{pool}-worker",
        taskDefinition=pool,
        desiredCount=1,
        launchType="FARGATE",
        networkConfiguration=service["networkConfiguration"],
    )
    try:
        with installation.sandbox.prefect() as client:
            wait_for("the stock worker", lambda: client.read_workers_for_work_pool(pool))
        yield
    finally:
        ecs.delete_service(cluster=NAME, service=f"{NAME}-{pool}-worker", force=True)
