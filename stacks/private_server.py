"""An example: a Prefect server inside the VPC, no way to the internet, and flows on Fargate Spot."""

from cdktf import TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import (
    Automation,
    AwsProvider,
    FargateSpot,
    GlobalLimit,
    Network,
    Pool,
    PrefectApi,
    PrefectEcs,
    Registry,
    Secret,
    TagLimit,
    Timings,
)

CANCEL_LONG_RUNS = Automation(
    "Cancel runs after six hours",
    trigger={
        "type": "event",
        "posture": "Proactive",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {"prefect.resource.role": "work-pool", "prefect.resource.name": "spot"},
        "after": ["prefect.flow-run.Running"],
        "expect": [f"prefect.flow-run.{end}" for end in ("Completed", "Failed", "Crashed", "Cancelled")],
        "for_each": ["prefect.resource.id"],
        "within": 6 * 3600,
    },
    actions=[{"type": "cancel-flow-run"}],
)


class PrivateServerStack(TerraformStack):
    def __init__(
        self, scope: Construct, id: str, *, region: str, prefect: PrefectApi, timings: Timings = Timings()
    ) -> None:
        super().__init__(scope, id)
        AwsProvider(self, "aws", region=region)
        self.platform = PrefectEcs(
            self,
            "etl",
            # Made with private=True.
            prefect=prefect,
            network=Network(self, "network", cidr="10.20.0.0/20", zones=2, nat="none"),
            registries=[
                Registry.docker_hub(Secret.from_variable("docker_hub")),
                Registry.ghcr(Secret.from_variable("ghcr")),
                Registry.ecr(f"arn:aws:ecr:{region}:111122223333:repository/shared/*"),
            ],
            pools=[Pool("spot", capacity=FargateSpot(on_demand_percent=25), image="ghcr.io/example/flows:1.0")],
            limits=[TagLimit("warehouse", limit=4), GlobalLimit("vendor-api", limit=10, slot_decay_per_second=2)],
            automations=[CANCEL_LONG_RUNS],
            timings=timings,
        )
        pool = self.platform.pools["spot"]
        pool.task_role.allow(["s3:GetObject", "s3:PutObject"], ["arn:aws:s3:::example-lake/*"])
        pool.security_group.allow_outbound(5432, self.platform.network.cidr)
