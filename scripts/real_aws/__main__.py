"""`python -m scripts.real_aws --account ID`"""

import os
import re
import secrets
import signal
from collections.abc import Collection
from pathlib import Path

import click
from boto3 import Session
from botocore.exceptions import BotoCoreError, ClientError

from cdktf_prefect_ecs import ConfigurationError
from scripts.real_aws.cost import estimate
from scripts.real_aws.leftovers import leftovers
from scripts.real_aws.trial import PARTS_FILE, ROOT, Trial
from stacks.settings import require_variables

_VARIABLES = {
    "AWS_REGION": "the region to deploy to, such as eu-west-1",
    "TF_VAR_docker_hub": "a Docker Hub login, written username:token",
}
_WITHOUT_A_SERVER = {
    "PREFECT_API_URL": "a Prefect API that this machine and AWS can both reach",
    "TF_VAR_prefect_auth": "its API key, or its auth string",
}


@click.command()
@click.option("--account", required=True, help="The id of a scratch AWS account. Your credentials must belong to it.")
@click.option(
    "--with", "parts", multiple=True, type=click.Choice(["ec2", "server"]), help="Also try an EC2 pool or a server."
)
@click.option("--clean-up", "earlier", metavar="NAME", help="Only destroy an earlier trial, and list what is left.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / ".test-aws",
    help="Where each trial keeps Terraform's state.",
)
def main(account: str, parts: Collection[str], earlier: str | None, folder: Path) -> None:
    """Deploy the smallest stack to AWS, plan it again, run the canary, destroy it, and list what is left."""
    name = earlier or f"trial-{secrets.token_hex(3)}"
    if earlier:
        if not (re.fullmatch(r"trial-[0-9a-f]{6}", name) and (folder / name / PARTS_FILE).exists()):
            raise click.ClickException(f"{folder} has no trial named {name}.")
        parts = (folder / name / PARTS_FILE).read_text(encoding="utf-8").split()
    aws = _session_of(account, _VARIABLES | ({} if "server" in parts else _WITHOUT_A_SERVER))
    trial = Trial(name, account, folder / name, parts)
    if not earlier:
        click.echo(estimate(parts))
        elsewhere = "" if "server" in parts else f", and in {os.environ['PREFECT_API_URL']}"
        click.echo(f"This creates and destroys {name} in {aws.region_name}{elsewhere}.")
        if click.prompt("To confirm that this is a scratch account, type its id").strip() != account:
            raise click.ClickException("That is another id. Nothing was created.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    retry = f'make test-aws ACCOUNT={account} ARGS="--clean-up {name} --folder {folder}"'
    click.echo(f"If this command is killed, finish with: {retry}")
    failures = []
    try:
        if not earlier and (failure := trial.check()):
            failures.append(failure)
    except KeyboardInterrupt:
        failures.append("The trial was interrupted.")
    finally:
        failures += _clean_up(aws, trial, retry)
    if failures:
        raise click.ClickException(" ".join(failures))
    click.echo("Nothing unexpected is left." if earlier else "Passed, and nothing unexpected is left.")


def _session_of(account: str, variables: dict[str, str]) -> Session:
    if not re.fullmatch(r"\d{12}", account):
        raise click.ClickException("Name a scratch account by its 12 digits: make test-aws ACCOUNT=111122223333")
    try:
        aws = Session(region_name=require_variables(os.environ, variables)["AWS_REGION"])
        actual = aws.client("sts").get_caller_identity()["Account"]
    except (BotoCoreError, ClientError, ConfigurationError) as error:
        raise click.ClickException(str(error)) from None
    if actual != account:
        raise click.ClickException(f"Your credentials belong to the account {actual}, and not to {account}.")
    return aws


def _clean_up(aws: Session, trial: Trial, retry: str) -> list[str]:
    key_ids = trial.key_ids()
    failures = [] if trial.destroy() else [f"The destroy failed, so AWS may still charge you. Run: {retry}"]
    left = list(leftovers(aws, trial.name, key_ids))
    click.secho("\nWhat is left, besides the service-linked roles that AWS made:", bold=True)
    for each in left:
        click.echo(f"  {each.kind} {each.id}: {each.why or 'UNEXPECTED'}")
    if not failures and not all(each.why for each in left):
        failures.append("The destroy left what is marked UNEXPECTED. Delete that by hand.")
    return failures


if __name__ == "__main__":
    main()
