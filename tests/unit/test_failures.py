import pytest

from cdktf_prefect_ecs.controller.verdicts import NOT_NEEDED, TOO_SLOW
from cdktf_prefect_ecs.failures.classify import classify_early_exit, classify_message, classify_task

WORKER = "Failed to submit flow run to infrastructure: "
PULL = "CannotPullContainerError: failed to resolve ref registry.test/etl:7: "
SECRETS = "ResourceInitializationError: unable to pull secrets or registry auth: "


@pytest.mark.parametrize(
    ("message", "cause", "retry"),
    [
        (WORKER + "RuntimeError: Failed to run ECS task: RESOURCE:ENI", "capacity.eni", True),
        (
            WORKER + "RuntimeError: Failed to run ECS task due to a capacity provider error.",
            "capacity.no-instances",
            True,
        ),
        (WORKER + "ClientError: (ThrottlingException) when calling RunTask: Rate exceeded", "quota.api-throttle", True),
        (WORKER + "ClientException: Tasks provisioning capacity limit exceeded.", "quota.tasks", True),
        (WORKER + "EndpointConnectionError: Could not connect to the endpoint URL", "network.unreachable", True),
        (WORKER + "AccessDeniedException: worker is not authorized to perform: ecs:RunTask", "iam.caller", False),
        (WORKER + "InvalidParameterException: Some tags contain invalid characters.", "request.invalid", False),
        (WORKER + "KeyError: 'x'", "unknown", False),
        (PULL + "not found", "image.not-found", False),
        (PULL + "403 Forbidden", "image.auth", False),
        (PULL + "toomanyrequests", "image.rate-limit", True),
        (PULL + "net/http: TLS handshake timeout", "network.unreachable", True),
        (SECRETS + "context deadline exceeded", "network.unreachable", True),
        (SECRETS + "AccessDeniedException", "iam.execution-role", False),
        (SECRETS + "InvalidRequestException: the secret was marked for deletion", "secret.not-found", False),
        (
            "CannotPullContainerError: failed to resolve ref registry.test/agent/location:1: not found",
            "image.not-found",
            False,
        ),
    ],
)
def test_message_gives_its_cause(message, cause, retry):
    found = classify_message(message).cause
    assert (found.id, found.retry) == (cause, retry)


@pytest.mark.parametrize(
    ("stop_code", "reason", "container", "cause"),
    [
        ("EssentialContainerExited", "Essential container in task exited", {"exitCode": 0}, "none"),
        ("EssentialContainerExited", "Essential container in task exited", {"exitCode": 3}, "container.exited"),
        ("EssentialContainerExited", "", {"exitCode": 0, "reason": "OutOfMemoryError: killed"}, "container.oom"),
        ("ServiceSchedulerInitiated", "ECS is performing maintenance", {"exitCode": 143}, "host.terminated"),
        ("SpotInterruption", "", {"exitCode": 143}, "spot.interrupted"),
        ("UserInitiated", "it fails with RESOURCE:CPU anyway", {}, "task.stopped"),
        ("UserInitiated", "Container instance deregistration forced by user", {}, "host.terminated"),
        ("UserInitiated", TOO_SLOW, {"exitCode": 143}, "start.timeout"),
        ("UserInitiated", NOT_NEEDED, {}, "none"),
        ("TaskFailedToStart", "something new", {}, "unknown"),
    ],
)
def test_stopped_task_gives_its_cause(stop_code, reason, container, cause):
    assert classify_task({"stopCode": stop_code, "stoppedReason": reason, "containers": [container]}).cause.id == cause


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (["RuntimeError: Failed to clone repository. Hint: Check your network connectivity"], "network.unreachable"),
        (["fatal: unable to access 'https://git.test/': The requested URL returned error: 502"], "network.unreachable"),
        (["Traceback (most recent call last):", "ModuleNotFoundError: No module named 'pandas'"], "container.exited"),
        (["botocore.exceptions.ClientError: AccessDenied when calling GetObject"], "container.exited"),
        (["exec /usr/bin/tini: exec format error"], "image.platform"),
        (["PrefectHTTPStatusError: Client error '429 Too Many Requests'"], "network.unreachable"),
        (["httpx.RemoteProtocolError: Server disconnected"], "network.unreachable"),
        (["Running git_clone step..."], "unknown"),
        (["", " "], "unknown"),
    ],
)
def test_early_exit_is_read_from_the_log(log, cause):
    assert classify_early_exit(log).cause.id == cause
