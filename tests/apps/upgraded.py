"""A stack that both the releases and the checkout can synthesize. RETRY_DELAY says how long a run is held."""

import os

from cdktf import App, TerraformStack

from cdktf_prefect_ecs import (
    AwsProvider,
    Ec2,
    Network,
    Pool,
    PrefectApi,
    PrefectEcs,
    Registry,
    Retries,
    Secret,
    TagLimit,
    TaskSize,
    Timings,
    WorkQueue,
)

if __name__ == "__main__":
    app, suffix = App(), os.environ["NAME_SUFFIX"]
    stack = TerraformStack(app, os.environ["STACK"])
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"])
    PrefectEcs(
        stack,
        "etl",
        prefect=PrefectApi(url=os.environ["PREFECT_API_URL"], auth_string=Secret.from_variable("prefect_auth")),
        registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
        network=Network(stack, "network", nat="single"),
        pools=[
            Pool(f"fargate{suffix}", concurrency_limit=8, retries=Retries(limit=2)),
            Pool(
                f"ec2{suffix}",
                capacity=Ec2("m6i.2xlarge", min_instances=1, max_instances=2),
                task=TaskSize(cpu=2048, memory_mib=4096),
                queues=[WorkQueue("narrow", priority=2, concurrency_limit=1)],
                retries=Retries(limit=2),
            ),
        ],
        limits=[TagLimit(f"warehouse{suffix}", limit=4)],
        timings=Timings(
            worker_poll_seconds=2,
            worker_prefetch_seconds=1,
            task_stop_seconds=5,
            instance_warmup_seconds=10,
            drain_seconds=5,
            observer_delay_seconds=6,
            submit_attempts=2,
            submit_retry_seconds=1,
            retry_delay_seconds=int(os.environ["RETRY_DELAY"]),
            iam_propagation_seconds=0,
        ),
    )
    app.synth()
