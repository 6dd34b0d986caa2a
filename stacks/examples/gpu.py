"""GPU hosts that exist only while runs need them, and Spot hosts that are warm for the night's burst."""

from cdktf import TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import (
    AwsProvider,
    Ec2,
    Pool,
    PrefectApi,
    PrefectEcs,
    Registry,
    Retries,
    Secret,
    TaskSize,
    WarmWindow,
)

TRAINING = Pool(
    "training",
    capacity=Ec2("g5.xlarge", min_instances=0, max_instances=4, disk_gib=200),
    task=TaskSize(cpu=3072, memory_mib=12_288, gpus=1),
)
NIGHTLY = Pool(
    "nightly",
    capacity=Ec2(
        ["m7g.2xlarge", "m6g.2xlarge", "r6g.2xlarge"],
        min_instances=0,
        max_instances=8,
        on_demand_percent=25,
        warm_window=WarmWindow(instances=6, start="23:50", end="01:00", time_zone="Europe/Berlin"),
    ),
    task=TaskSize(cpu=2048, memory_mib=7168),
    # These flows are safe to repeat when AWS takes a host back.
    retries=Retries(rerun_interrupted=True),
)


class GpuStack(TerraformStack):
    def __init__(self, scope: Construct, id: str, *, region: str, prefect: PrefectApi) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=region)
        registries = [Registry.docker_hub(Secret.from_variable("docker_hub"))]
        PrefectEcs(self, "etl", prefect=prefect, registries=registries, pools=[TRAINING, NIGHTLY])
