"""A server of one replica and a pool, with the image that IMAGE names. SERVER_IMAGE is for the server alone."""

import os

from cdktf import App, TerraformStack

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectEcs, PrefectServer, Registry, Secret
from sandbox.app import TIMINGS

if __name__ == "__main__":
    name, image = os.environ["STACK"], os.environ["IMAGE"]
    app = App()
    stack = TerraformStack(app, name)
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"])
    shared = {
        "network": Network.for_trial(stack, "network"),
        "registries": [Registry.docker_hub(Secret.from_variable("docker_hub"))],
    }
    server = PrefectServer(stack, "prefect", image=os.environ.get("SERVER_IMAGE", image), replicas=1, **shared)
    pools = [Pool(name, image=image)]
    PrefectEcs(stack, "etl", prefect=server.api, pools=pools, worker_image=image, timings=TIMINGS, **shared)
    app.synth()
