"""One Fargate pool on the smallest network, with its name and limit in the STACK and LIMIT variables."""

import os
from dataclasses import replace

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectApi, PrefectEcs, Registry, Secret
from cdktf_prefect_ecs.terraform.library import App, TerraformStack
from sandbox.app import TIMINGS

if __name__ == "__main__":
    name = os.environ["STACK"]
    app = App()
    stack = TerraformStack(app, name)
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"])
    PrefectEcs(
        stack,
        "etl",
        prefect=PrefectApi(url=os.environ["PREFECT_API_URL"], auth_string=Secret.from_variable("prefect_auth")),
        registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
        network=Network.for_trial(stack, "network", name=name),
        pools=[Pool(name, concurrency_limit=int(os.environ.get("LIMIT", "5")))],
        name=name,
        timings=replace(TIMINGS, submit_attempts=3, submit_retry_seconds=2),
    )
    app.synth()
