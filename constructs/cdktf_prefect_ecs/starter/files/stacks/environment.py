"""The stack of each environment: a Prefect server and one Fargate pool, on the network that costs least."""

from cdktf import S3Backend, TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import (
    Alerts,
    AwsProvider,
    Network,
    Pool,
    PrefectApi,
    PrefectEcs,
    PrefectServer,
    Registry,
    Secret,
    TaskSize,
)
from stacks.settings import ALERT_EMAILS, AWS_PROVIDER_VERSION, IS_CLOUD, PREFECT_API_URL, Settings, prefect_image


class EnvironmentStack(TerraformStack):
    """Its id is the environment's name. `replicas` is for a Prefect server of its own."""

    def __init__(self, scope: Construct, id: str, settings: Settings, *, concurrency_limit: int, replicas: int) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=settings.region, default_tags={"stack": id}, version=AWS_PROVIDER_VERSION)
        if settings.state_bucket:
            backend = S3Backend(
                self, bucket=settings.state_bucket, key=f"{id}.tfstate", region=settings.region, encrypt=True
            )
            backend.add_override("use_lockfile", True)

        image = prefect_image()
        registries = [Registry.docker_hub(Secret.from_variable("docker_hub", version=settings.docker_hub_version))]
        # One NAT gateway, so one zone's outage cuts off every task. `Network(self, "network")` has one a zone.
        network = Network.for_trial(self, "network", name=f"{id}-etl")
        if PREFECT_API_URL:
            auth = Secret.from_variable("prefect_auth", version=settings.prefect_auth_version)
            prefect = PrefectApi(
                url=PREFECT_API_URL, api_key=auth if IS_CLOUD else None, auth_string=None if IS_CLOUD else auth
            )
        else:
            prefect = PrefectServer(
                self,
                "etl-prefect",
                network=network,
                registries=registries,
                image=image,
                replicas=replicas,
                # Half the default CPU, to fit a new account's quota.
                task=TaskSize(cpu=512, memory_mib=2048),
                login_version=settings.prefect_auth_version,
            ).api
        self.platform = PrefectEcs(
            self,
            "etl",
            prefect=prefect,
            registries=registries,
            network=network,
            worker_image=image,
            alerts=Alerts(urgent_emails=ALERT_EMAILS),
            # Environments may share one Prefect, so start each name in Prefect with the environment's.
            pools=[Pool(f"{id}-standard", image=image, concurrency_limit=concurrency_limit, keep_results_days=30)],
        )
