"""A destroy and a renamed pool, each refused and then allowed. In order."""

import json
import time

import pytest

from sandbox.project import Project
from tests.helpers import cli, resources, review
from tests.released.images import OLD_POLICY

pytestmark = pytest.mark.sandbox

NAME, POOL, RENAMED = "keeping", "keeping-old", "keeping-new"
ALLOW = f"prefect-ecs allow-removal {NAME} --delete-data"
FLOW_LOGS = {"logGroupName": f"/prefect-ecs/{NAME}/flows", "logStreamName": "a-run"}
CACHED_EARLIER = f"{NAME}/quay/team/earlier"


@pytest.fixture(scope="module")
def project(sandbox):
    sandbox.aws("ecr").create_repository(repositoryName=CACHED_EARLIER)
    sandbox.aws("ecr").put_lifecycle_policy(repositoryName=CACHED_EARLIER, lifecyclePolicyText=json.dumps(OLD_POLICY))
    project = Project(sandbox, name=NAME, stack=NAME, app="tests.apps.with_results")
    project.environment["POOL"] = POOL
    project.deploy().require_success()
    sandbox.aws("s3").put_object(Bucket=bucket_of(project, POOL), Key="result", Body=b"42")
    sandbox.aws("logs").create_log_stream(**FLOW_LOGS)
    now = int(time.time() * 1000)
    sandbox.aws("logs").put_log_events(**FLOW_LOGS, logEvents=[{"timestamp": now, "message": "It ran."}])
    return project


def bucket_of(project, pool):
    (bucket,) = (each["id"] for name, each in resources(project, "aws_s3_bucket").items() if pool in name)
    return bucket


def managed(project):
    found = (each for each in project.state()["resources"] if each["mode"] == "managed")
    return {(each["type"], each["name"]): each["instances"][0]["attributes"]["id"] for each in found}


def what_is_there(project, sandbox):
    pools = (POOL, f"{NAME}-plain")
    with sandbox.prefect() as client:
        paused = [client.read_work_pool(pool).is_paused for pool in pools]
    workers = [sandbox.aws("ecs").list_tasks(cluster=NAME, serviceName=f"{NAME}-{pool}-worker") for pool in pools]
    assert all(each["taskArns"] for each in workers)
    return {
        "paused": paused,
        "workers": [each["taskArns"] for each in workers],
        "result": sandbox.aws("s3").get_object(Bucket=bucket_of(project, POOL), Key="result")["Body"].read(),
        "logs": [each["message"] for each in sandbox.aws("logs").get_log_events(**FLOW_LOGS)["events"]],
    }


def test_deploy_ends_the_expiry_of_what_was_cached_earlier(project, sandbox):
    ecr = sandbox.aws("ecr")
    ours = [name for each in ecr.describe_repositories()["repositories"] if NAME in (name := each["repositoryName"])]
    assert {CACHED_EARLIER, f"{NAME}/flows", f"{NAME}/docker-hub/prefecthq/prefect-aws"} <= set(ours)
    for name in ours:
        with pytest.raises(ecr.exceptions.LifecyclePolicyNotFoundException):
            ecr.get_lifecycle_policy(repositoryName=name)


def test_refused_destroy_deletes_and_stops_nothing(project, sandbox):
    state, before = managed(project), what_is_there(project, sandbox)
    errors = project.destroy().errors
    for part in (ALLOW, FLOW_LOGS["logGroupName"], bucket_of(project, POOL)):
        assert part in errors
    assert managed(project) == state
    assert what_is_there(project, sandbox) == before | {"paused": [False, False], "result": b"42", "logs": ["It ran."]}


def test_refused_rename_leaves_the_old_pool_whole(project, sandbox):
    state, before = managed(project), what_is_there(project, sandbox)
    project.environment["POOL"] = RENAMED
    comment, _ = review(project, project.plan_json())
    assert f"the stored results of pool `{POOL}` by running `{ALLOW}`" in comment
    assert f"**Objects are lost:** all in `{bucket_of(project, POOL)}`" in comment
    errors = project.deploy().errors
    assert (f"results of pool {POOL}" in errors, ALLOW in errors, "event archive" in errors) == (True, True, False)
    assert state.items() <= managed(project).items()
    assert what_is_there(project, sandbox) == before


@pytest.mark.after("test_refused_rename_leaves_the_old_pool_whole")
def test_allowed_rename_goes_through(project, sandbox):
    old = bucket_of(project, POOL)
    assert cli(project, *ALLOW.split()[1:]).returncode == 0
    project.deploy().require_success()
    buckets = {each["Name"] for each in sandbox.aws("s3").list_buckets()["Buckets"]}
    assert (old in buckets, bucket_of(project, RENAMED) in buckets) == (False, True)
    assert project.plan() == []


@pytest.mark.after("test_allowed_rename_goes_through")
def test_allowed_destroy_goes_through(project):
    project.destroy().require_success()
    assert project.state()["resources"] == []
