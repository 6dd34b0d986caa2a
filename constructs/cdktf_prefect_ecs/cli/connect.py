"""`prefect-ecs connect`."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from cdktf_prefect_ecs.cli.options import aws_options
from cdktf_prefect_ecs.errors import ConfigurationError, OperationError

if TYPE_CHECKING:
    from cdktf_prefect_ecs.clients.aws import Clients
    from cdktf_prefect_ecs.contract.server import ServerFacts

_OUTRANK_A_PROFILE = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_PROFILE")


@click.command()
@click.argument("name", metavar="[SERVER]", required=False)
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option(
    "--port", type=click.IntRange(1, 65_535), help="The local port. Defaults to 4200, or any if that is taken."
)
@aws_options
def connect(
    name: str | None, command: tuple[str, ...], port: int | None, profile: str | None, region: str | None
) -> None:
    """Reach the UI and the API of a PrefectServer.

    SERVER is the server's name, such as production-prefect. It is needed if there are several, and before a COMMAND.
    Without a COMMAND, this makes a Prefect profile of that name active until you press Ctrl-C, and then removes the
    login from it. With one, it runs the command with the address and the login in its environment, writes no file, and
    exits as the command does.
    """
    import boto3

    from cdktf_prefect_ecs.clients.aws import Clients
    from cdktf_prefect_ecs.clients.secrets import read_secret
    from cdktf_prefect_ecs.clients.tunnel import Tunnel, answers, local_port

    aws = Clients(boto3.Session(profile_name=profile, region_name=region))
    server = _find(aws, name)
    if not command:
        from cdktf_prefect_ecs.cli.prefect_profile import require_own_profile

        require_own_profile(server)
    if not (login := read_secret(aws, server.login_arn)):
        raise OperationError(f"The secret {server.login_arn} is deleted. Run `aws secretsmanager restore-secret`.")
    for number in (signal.SIGHUP, signal.SIGTERM):
        # nohup has SIGHUP ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    with ExitStack() as opened:
        # Only a certificate shows that a private address, in whichever network we are, is the server's. This
        # machine's Prefect and browser do not trust the server's own CA, so then the tunnel's task does the check.
        url, server_gone = server.api_url, threading.Event()
        if server.certificate or not (url.startswith("https:") and answers(url)):
            tunnel = opened.enter_context(Tunnel(aws, server, port=local_port(port), profile=profile, say=_say))
            url, server_gone = tunnel.api_url, tunnel.server_gone
        if command:
            # It outlives the server, since it may be the destroy.
            sys.exit(_run(command, url, login))
        _stay(server, url, login, until=server_gone)
    if server_gone.is_set():
        sys.exit(1)


def _find(aws: "Clients", name: str | None) -> "ServerFacts":
    from cdktf_prefect_ecs.clients.servers import find_servers

    if not (servers := find_servers(aws.ecs)):
        raise OperationError(f"There is no PrefectServer in {aws.region}. Check the region and account.")
    if name not in servers and (name or len(servers) > 1):
        unknown = f"There is no server named {name!r} in {aws.region}. " if name else ""
        raise ConfigurationError(f"{unknown}Name one of these, before any command: {', '.join(servers)}.")
    return servers[name or next(iter(servers))]


def _run(command: tuple[str, ...], url: str, login: str) -> int:
    # A proxy cannot reach this machine's loopback.
    direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")))
    settings = {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": login, "NO_PROXY": direct, "no_proxy": direct}
    try:
        code = subprocess.call(command, env=os.environ | settings)
    except OSError as error:
        raise OperationError(f"Cannot run {command[0]!r}: {error.strerror}.") from None
    return code if code >= 0 else 128 - code


def _stay(server: "ServerFacts", url: str, login: str, *, until: threading.Event) -> None:
    from cdktf_prefect_ecs.cli.prefect_profile import active_profile

    with active_profile(server, api_url=url, login=login), suppress(KeyboardInterrupt):
        if overriding := [name for name in _OUTRANK_A_PROFILE if os.environ.get(name)]:
            _say(f"Warning: unset {' and '.join(overriding)} in your other shells, or Prefect ignores the profile.")
        click.echo(
            f"The UI is at {url.removesuffix('/api')}. To see its login, run: prefect config view --show-secrets"
        )
        click.echo(f"The Prefect profile {server.name} is active until you press Ctrl-C here.")
        until.wait()


def _say(text: str) -> None:
    click.echo(text, err=True)
