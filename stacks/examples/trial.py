"""The smallest set-up: one Fargate pool, on the network that costs least."""

from cdktf import TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectApi, PrefectEcs, Registry, Secret


class TrialStack(TerraformStack):
    def __init__(self, scope: Construct, id: str, *, region: str, prefect: PrefectApi) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=region)
        PrefectEcs(
            self,
            "etl",
            prefect=prefect,
            registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
            network=Network.for_trial(self, "network"),
            # With the worker, this fits the 6 Fargate vCPUs of a new account.
            pools=[Pool("standard", concurrency_limit=5)],
        )
