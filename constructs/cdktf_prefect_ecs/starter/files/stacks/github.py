"""The roles that the GitHub workflows assume. A person deploys them, as README.md shows."""

import os
import sys
from collections.abc import Mapping

from cdktf import App, S3Backend, TerraformOutput, TerraformStack
from constructs import Construct

from cdktf_prefect_ecs import AwsProvider, ConfigurationError, GitHubRoles
from stacks.settings import AWS_PROVIDER_VERSION, PREFECT_API_URL, require_variables

ENVIRONMENTS = ("dev", "production")

_REQUIRED = {
    "AWS_REGION": "the region that the stacks deploy to, such as eu-west-1",
    "GITHUB_REPOSITORY": "the repository, as OWNER@ID/NAME@ID (README.md has a command that prints it)",
    "STATE_BUCKET": "the S3 bucket that holds the stacks' state",
}


class GitHubStack(TerraformStack):
    def __init__(self, scope: Construct, id: str, environment: Mapping[str, str]) -> None:
        super().__init__(scope, id)
        given = require_variables(environment, _REQUIRED)
        region, bucket = given["AWS_REGION"], given["STATE_BUCKET"]
        AwsProvider(self, "aws", region=region, default_tags={"stack": id}, version=AWS_PROVIDER_VERSION)
        backend = S3Backend(self, bucket=bucket, key=f"{id}.tfstate", region=region, encrypt=True)
        backend.add_override("use_lockfile", True)

        roles = GitHubRoles(
            self,
            "roles",
            repository=given["GITHUB_REPOSITORY"],
            environment=ENVIRONMENTS,
            push_environment="flows",
            prefect_servers=PREFECT_API_URL is None,
            name_prefixes=[f"{each}-etl" for each in ENVIRONMENTS],
            state_bucket=bucket,
            state_keys=[f"{each}.tfstate" for each in ENVIRONMENTS],
            oidc_provider_arn=given.get("OIDC_PROVIDER_ARN"),
        )
        TerraformOutput(self, "AWS_PLAN_ROLE_ARN", value=roles.plan_role["arn"])
        TerraformOutput(self, "AWS_DEPLOY_ROLE_ARN", value=roles.deploy_role["arn"])
        if roles.push_role:
            TerraformOutput(self, "AWS_PUSH_ROLE_ARN", value=roles.push_role["arn"])


if __name__ == "__main__":
    app = App()
    try:
        GitHubStack(app, "github", os.environ)
    except ConfigurationError as error:
        sys.exit(str(error))
    app.synth()
