"""The production stack. Edit the pools to suit your flows."""

from collections.abc import Sequence

from cdktf import S3Backend, TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import (
    Alerts,
    AwsProvider,
    Ec2,
    Fargate,
    Network,
    Notification,
    Pool,
    PrefectApi,
    PrefectEcs,
    PrefectServer,
    Registry,
    Secret,
    TaskSize,
    Timings,
    WorkQueue,
)
from stacks.settings import Settings

CIDR = "10.0.0.0/16"
POOLS = (
    Pool(
        "standard",
        capacity=Fargate(),
        task=TaskSize(cpu=1024, memory_mib=2048),
        concurrency_limit=20,
        queues=[WorkQueue("default", priority=1), WorkQueue("backfill", priority=2, concurrency_limit=5)],
    ),
    # With no limit given, it is what six instances hold.
    Pool(
        "cpu-heavy",
        capacity=Ec2("m6i.2xlarge", min_instances=1, max_instances=6),
        task=TaskSize(cpu=2048, memory_mib=7168),
    ),
)


class ProductionStack(TerraformStack):
    def __init__(
        self,
        scope: Construct,
        id: str,
        settings: Settings,
        *,
        pools: Sequence[Pool] = POOLS,
        notifications: Sequence[Notification] = (),
        cidr: str = CIDR,
        timings: Timings = Timings(),
    ) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=settings.region, default_tags={"stack": id})
        if settings.state_bucket:
            backend = S3Backend(
                self, bucket=settings.state_bucket, key=f"{id}.tfstate", region=settings.region, encrypt=True
            )
            backend.add_override("use_lockfile", True)

        network = Network(self, "network", cidr=cidr)
        registries = [Registry.docker_hub(Secret.from_variable("docker_hub", version=settings.docker_hub_version))]
        if url := settings.prefect_api_url:
            auth = Secret.from_variable("prefect_auth", version=settings.prefect_auth_version)
            is_cloud = ".prefect.cloud/" in url
            prefect = PrefectApi(url=url, api_key=auth if is_cloud else None, auth_string=None if is_cloud else auth)
        else:
            prefect = PrefectServer(self, "etl-prefect", network=network, registries=registries).api
        self.platform = PrefectEcs(
            self,
            "etl",
            prefect=prefect,
            registries=registries,
            network=network,
            pools=pools,
            alerts=Alerts(urgent_emails=[settings.alert_email] if settings.alert_email else []),
            notifications=notifications,
            timings=timings,
        )
