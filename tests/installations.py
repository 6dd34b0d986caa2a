"""What the suites that play drills share. Each of their workers deploys an installation of its own."""

import json
import os

from click.testing import CliRunner
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_SSL_CERT_FILE, PREFECT_API_URL, temporary_settings

from cdktf_prefect_ecs.cli.main import main


def own_group(item):
    """The test's group, or None if its worker will run other groups too."""
    groups = {each.get_closest_marker("xdist_group").args for each in item.session.items}
    runs_one_group = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")) >= len(groups)
    return item.get_closest_marker("group").args[0] if runs_one_group else None


def tool_of(installation):
    """`prefect-ecs` in this process, which spares each call the seconds that importing Prefect takes."""
    sandbox = installation.sandbox
    aws = {name: value for name, value in installation.project.environment.items() if name.startswith("AWS_")}
    runner = CliRunner(
        env={**aws, "AWS_SDK_UA_APP_ID": installation.name, "AWS_PROFILE": None, "AWS_SESSION_TOKEN": None}
    )

    def run(*arguments, input=None, prefect_url=sandbox.prefect_url):
        settings = {PREFECT_API_URL: prefect_url, PREFECT_API_AUTH_STRING: sandbox.auth_string}
        settings[PREFECT_API_SSL_CERT_FILE] = sandbox.prefect_settings.get(PREFECT_API_SSL_CERT_FILE.name)
        with temporary_settings(settings):
            return runner.invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)

    return run


def answer(tool, *arguments):
    result = tool(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
