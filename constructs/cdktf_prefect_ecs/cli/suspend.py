"""`prefect-ecs suspend`."""

from typing import TYPE_CHECKING

import click

from cdktf_prefect_ecs.cli.deployment import store_of
from cdktf_prefect_ecs.cli.options import with_aws_session

if TYPE_CHECKING:
    from boto3 import Session


@click.command()
@click.argument("deployment")
@click.option("--minutes", type=click.IntRange(0, 10_080), default=60, show_default=True, help="0 resumes it.")
@with_aws_session
def suspend(aws: "Session", deployment: str, minutes: int) -> None:
    """Keep the controller's hands off runs, hosts and limits during an incident.

    DEPLOYMENT is the deployment's name, such as production-etl. Deploys, workers and automations go on.
    """
    with store_of(aws, deployment) as store:
        store.suspend(seconds=minutes * 60)
    if minutes:
        click.echo(f"The controller of {deployment} is suspended for {minutes} minutes. Limits stay as they are now.")
    else:
        click.echo(f"The controller of {deployment} is at work again.")
