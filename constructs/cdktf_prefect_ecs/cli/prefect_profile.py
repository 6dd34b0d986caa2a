"""The Prefect profile that `connect` sets up."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from prefect.settings import PREFECT_API_URL, load_profiles

from cdktf_prefect_ecs.cli import profile_keeper
from cdktf_prefect_ecs.contract.server import ServerFacts
from cdktf_prefect_ecs.errors import OperationError


def require_own_profile(server: ServerFacts) -> None:
    profiles = load_profiles(include_defaults=False)
    url = profiles[server.name].settings.get(PREFECT_API_URL) if server.name in profiles else None
    if url and url != server.api_url and urlsplit(url).hostname != "127.0.0.1":
        raise OperationError(
            f"Your Prefect profile {server.name!r} points at {url}, and would be overwritten. Rename it with "
            "`prefect profile rename`, or name a command to run, which needs no profile."
        )


@contextmanager
def active_profile(server: ServerFacts, *, api_url: str, login: str) -> Iterator[None]:
    """The profile's other settings stay. However this process ends, the keeper undoes the rest."""
    request = {"name": server.name, "server": server.login_arn, "url": api_url, "login": login}
    # In a session of its own, it gets none of the terminal's signals. -P keeps the project's files off its path.
    command = [sys.executable, "-P", "-m", profile_keeper.__name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as keeper:
        print(json.dumps(request), file=keeper.stdin, flush=True)
        if (answer := next(keeper.stdout or iter(()), "").strip()) != profile_keeper.READY:
            raise OperationError(
                f"The Prefect profile {server.name!r} was not set up. {answer or 'The error is above.'} "
                "To connect without a profile, name a command to run."
            )
        yield
