"""Gathers the commands, and turns expected failures into one-line messages."""

from typing import Any

import click
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from cdktf_prefect_ecs.cli.allow_removal import allow_removal
from cdktf_prefect_ecs.cli.image import image
from cdktf_prefect_ecs.cli.suspend import suspend
from cdktf_prefect_ecs.errors import ConfigurationError, OperationError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigurationError as error:
            raise click.UsageError(str(error)) from None
        except NoRegionError:
            raise click.UsageError("No AWS region is set. Pass --region, or set AWS_REGION.") from None
        except NoCredentialsError:
            raise click.ClickException("No AWS credentials were found. Pass --profile, or set AWS_PROFILE.") from None
        except (OperationError, BotoCoreError, ClientError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, commands=[allow_removal, image, suspend], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="cdktf-prefect-ecs")
def main() -> None:
    """Operate a deployment of cdktf-prefect-ecs."""
