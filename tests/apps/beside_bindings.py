"""Two stacks that the prebuilt AWS bindings provide for: one by the default provider, and one by an alias."""

from cdktf import App, TerraformStack
from cdktf_cdktf_provider_aws.provider import AwsProvider
from cdktf_cdktf_provider_aws.s3_bucket import S3Bucket
from cdktf_cdktf_provider_aws.ssm_parameter import SsmParameter
from cdktf_cdktf_provider_aws.subnet import Subnet
from cdktf_cdktf_provider_aws.vpc import Vpc

from cdktf_prefect_ecs import ExistingNetwork, HouseRules, Pool, PrefectApi, PrefectEcs, Registry, Runtime, Secret


def fill(stack, provider=None):
    vpc = Vpc(stack, "vpc", cidr_block="10.0.0.0/16", provider=provider)
    subnet = Subnet(stack, "subnet", vpc_id=vpc.id, cidr_block="10.0.0.0/20", provider=provider)
    bucket = S3Bucket(stack, "results", provider=provider)
    platform = PrefectEcs(
        stack,
        "etl",
        prefect=PrefectApi(url="https://prefect.example.com/api"),
        registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
        network=ExistingNetwork(stack, "network", vpc_id=vpc.id, subnet_ids=[subnet.id]),
        pools=[Pool("standard", runtime=Runtime(env={"RESULTS": bucket.bucket}))],
    )
    platform.pools["standard"].task_role.allow_bucket(bucket.bucket, write=True)
    platform.add_dependency(bucket)
    SsmParameter(
        stack,
        "repository",
        name="/etl/repository",
        type="String",
        value=platform.repository.url,
        depends_on=platform.resources,
        provider=provider,
    )


if __name__ == "__main__":
    app = App()
    plain, aliased = TerraformStack(app, "plain"), TerraformStack(app, "aliased")
    AwsProvider(plain, "aws", region="eu-west-1")
    fill(plain)
    AwsProvider(aliased, "aws", region="eu-west-1")
    frankfurt = AwsProvider(aliased, "frankfurt", region="eu-central-1", alias="frankfurt")
    HouseRules(aliased, "rules", provider=frankfurt)
    fill(aliased, frankfurt)
    app.synth()
