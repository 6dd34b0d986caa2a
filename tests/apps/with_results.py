"""A pool that keeps results, named by POOL, beside one that keeps none and a queue of the user's own."""

import os

from cdktf import App, TerraformResource, TerraformStack

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectApi, PrefectEcs, Registry, Secret
from sandbox.app import TIMINGS

if __name__ == "__main__":
    name = os.environ["STACK"]
    app = App()
    stack = TerraformStack(app, name)
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"])
    platform = PrefectEcs(
        stack,
        "etl",
        prefect=PrefectApi(url=os.environ["PREFECT_API_URL"], auth_string=Secret.from_variable("prefect_auth")),
        registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
        network=Network.for_trial(stack, "network", name=name),
        pools=[Pool(os.environ["POOL"], keep_results_days=7), Pool(f"{name}-plain")],
        name=name,
        timings=TIMINGS,
    )
    theirs = TerraformResource(stack, "theirs", terraform_resource_type="aws_sqs_queue")
    theirs.add_override("tags", {"logs": platform.flow_logs.name})
    app.synth()
