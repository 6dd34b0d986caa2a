"""`make test-aws`, with the sandbox as its account."""

import re
import subprocess
import sys

import pytest

from sandbox.aws.backend import ACCOUNT
from sandbox.project import Project

pytestmark = pytest.mark.sandbox


def run_script(sandbox, folder, *options, **settings):
    environment = Project(sandbox, name=folder).environment | settings
    command = [sys.executable, "-m", "scripts.real_aws", "--account", ACCOUNT, "--folder", sandbox.folder / folder]
    command += options
    result = subprocess.run(command, env=environment, input=ACCOUNT, capture_output=True, text=True, check=False)
    (name,) = set(re.findall(r"destroys (trial-\w+)", result.stdout))
    assert "UNEXPECTED" not in result.stdout
    assert sandbox.aws("ecs").describe_clusters(clusters=[name])["clusters"] == []
    with sandbox.prefect() as client:
        assert name not in [pool.name for pool in client.read_work_pools()]
    return result


@pytest.mark.slow
def test_trial_passes_and_lists_what_destroy_leaves(sandbox):
    result = run_script(sandbox, "trial")
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    order = ("Estimated cost", "Apply complete!", "No changes.", "Canary", "Destroy complete!", "Cached repository")
    assert re.search(".*".join(map(re.escape, order)), result.stdout, re.S)


def test_failed_deploy_is_cleaned_up(sandbox):
    result = run_script(sandbox, "failed-trial", TF_VAR_prefect_auth="admin:wrong")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "Error: The deploy failed.")
    assert "Destroy complete!" in result.stdout


@pytest.mark.slow
def test_trial_with_hosts_and_a_server_passes(sandbox):
    result = run_script(sandbox, "whole-trial", "--with", "ec2", "--with", "server", PREFECT_API_URL="")
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    assert re.search(r"A run in pool trial-\w+-ec2 started.*Destroy complete!.*Snapshot trial-", result.stdout, re.S)
