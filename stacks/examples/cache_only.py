"""The image cache and the endpoints that pulls need, for containers that have nothing to do with Prefect."""

from collections.abc import Sequence

from cdktf import TerraformOutput, TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import AwsProvider, ExistingNetwork, ImageCache, Registry, Role, Secret


class CacheOnlyStack(TerraformStack):
    def __init__(self, scope: Construct, id: str, *, region: str, vpc_id: str, subnet_ids: Sequence[str]) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=region)
        network = ExistingNetwork(
            self, "network", vpc_id=vpc_id, subnet_ids=subnet_ids, existing_endpoints=["s3"], add_endpoints=True
        )
        cache = ImageCache(self, "cache", registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))])
        role = Role(self, "execution-role", name=f"{id}-execution", service="ecs-tasks.amazonaws.com", network=network)
        # The grant brings the endpoints with it.
        cache.grant_pull(role)
        TerraformOutput(self, "nginx", value=cache.image_name("nginx:1.28"))
