"""A stack with a server of its own, which both the last release and the checkout can synthesize."""

import os

from cdktf import App, TerraformStack

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectEcs, PrefectServer, Registry, Secret, WorkQueue
from sandbox.app import TIMINGS

if __name__ == "__main__":
    app = App()
    stack = TerraformStack(app, os.environ["STACK"])
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"])
    shared = {
        "network": Network(stack, "network", nat="single"),
        "registries": [Registry.docker_hub(Secret.from_variable("docker_hub"))],
    }
    pool = Pool("released", concurrency_limit=12, queues=[WorkQueue("narrow", priority=2, concurrency_limit=1)])
    PrefectEcs(
        stack, "etl", prefect=PrefectServer(stack, "prefect", **shared).api, pools=[pool], timings=TIMINGS, **shared
    )
    app.synth()
