"""Options that every command which talks to AWS shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def with_aws_session(command: Callable[..., None]) -> Callable[..., None]:
    """Add --profile and --region, and pass the command a boto3 session as `aws`."""

    # boto3 reads only AWS_DEFAULT_REGION, while Terraform and the AWS CLI put AWS_REGION first.
    @click.option("--region", envvar="AWS_REGION", help="Defaults to AWS_REGION, then the profile's region.")
    @click.option("--profile", help="Defaults to AWS_PROFILE.")
    @wraps(command)
    def with_session(*, profile: str | None, region: str | None, **arguments: Any) -> None:
        # Imported here so that --help does not wait for it.
        import boto3

        command(aws=boto3.Session(profile_name=profile, region_name=region), **arguments)

    return with_session
