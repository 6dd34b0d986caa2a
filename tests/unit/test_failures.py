import pytest
from prefect.states import Crashed

from cdktf_prefect_ecs.clients.run_history import is_reported_crash
from cdktf_prefect_ecs.controller.recovery.decisions import NOT_NEEDED, TOO_SLOW
from cdktf_prefect_ecs.failures.catalogue import Cause
from cdktf_prefect_ecs.failures.classify import (
    Finding,
    classify_early_exit,
    classify_message,
    classify_task,
    without_fix,
)
from cdktf_prefect_ecs.failures.masking import masked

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
    found = classify_message(message)
    assert (found.cause.id, found.is_temporary) == (cause, retry)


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
        (["Traceback (most recent call last):", "ModuleNotFoundError: No module named 'pandas'"], "flow.load"),
        (["botocore.exceptions.ClientError: AccessDenied when calling GetObject"], "iam.caller"),
        (["exec /usr/bin/tini: exec format error"], "image.platform"),
        (["PrefectHTTPStatusError: Client error '429 Too Many Requests'"], "network.unreachable"),
        (["httpx.RemoteProtocolError: Server disconnected"], "network.unreachable"),
        (["Running git_clone step..."], "unknown"),
        (["", " "], "unknown"),
    ],
)
def test_early_exit_is_read_from_the_log(log, cause):
    assert classify_early_exit(log).cause.id == cause


PLACE = "(service web) was unable to place a task"
CLOSEST = f"{PLACE} because no container instance met all of its requirements. The closest matching host "
UNHEALTHY = "(service web) (port 80) is unhealthy in (target-group web) due to (reason "
LAUNCH = "CannotStartContainerError: Error response from daemon: OCI runtime create failed: "
EXAMPLES = {
    "capacity.cpu": [CLOSEST + "has insufficient CPU units available."],
    "capacity.memory": [CLOSEST + "has insufficient memory available.", "TaskFailedToStart: RESOURCE:MEMORY"],
    "capacity.gpu": ["RESOURCE:GPU"],
    "capacity.eni": [CLOSEST + 'encountered error "RESOURCE:ENI".'],
    "capacity.ports": ["RESOURCE:PORTS", LAUNCH + "Bind for 0.0.0.0:80 failed: port is already allocated"],
    "capacity.no-instances": ["TaskFailedToStart: EMPTY CAPACITY PROVIDER", "Failed to run ECS task: INACTIVE"],
    "capacity.fargate": [PLACE + ". Reason: Capacity is unavailable at this time.", "RESOURCE:FARGATE"],
    "capacity.agent": [CLOSEST + 'encountered error "AGENT". For more', CLOSEST + "doesn't have the agent connected."],
    "capacity.attribute": ["TaskFailedToStart: ATTRIBUTE", "Failed to run ECS task: LOCATION"],
    "quota.vcpu": ["You\u2019ve reached the limit on the number of vCPUs you can run concurrently"],
    "quota.tasks": [PLACE + ". Reason: You've reached the limit on the number of tasks you can run concurrently."],
    "quota.api-throttle": [SECRETS + "ThrottlingException: Rate exceeded"],
    "spot.interrupted": ["SpotInterruptionError"],
    "host.terminated": ["Host EC2 (instance i-0abc0abc0abc0abc0) stopped/terminated"],
    "image.rate-limit": [PULL + "unexpected status code 429 Too Many Requests"],
    "image.not-found": ["CannotPullContainerError: failed to resolve ref team/throttling:1: not found"],
    "image.auth": [PULL + "pull access denied, repository does not exist or may require authorization"],
    "image.platform": [PULL + "no matching manifest for linux/amd64 in the manifest list entries"],
    "network.unreachable": [PULL + "403 retries left: dial tcp 192.0.2.7:443: connect: permission denied"],
    "network.no-ips": ["Unexpected EC2 error while attempting to Create Network Interface in subnet 'subnet-1'"],
    "iam.execution-role": [PULL + "pull access denied: the role is not authorized to perform: ecr:BatchGetImage"],
    "iam.assume-role": ["ECS was unable to assume the role that was provided for this task."],
    "iam.caller": ["botocore.exceptions.NoCredentialsError: Unable to locate credentials"],
    "iam.service-linked-role": ["Unable to assume role and validate the specified targetGroupArn."],
    "logs.missing-group": [LAUNCH + "failed to initialize logging driver: The specified log group does not exist."],
    "logs.permission": [LAUNCH + "failed to initialize logging driver: AccessDeniedException"],
    "secret.not-found": ["ResourceNotFoundException: Secrets Manager can't find the specified secret."],
    "container.oom": ["OutOfMemoryError"],
    "container.disk": [PULL + "write /var/lib/layer: no space left on device"],
    "container.command": [LAUNCH + 'exec: "./run.sh": permission denied', LAUNCH + "executable file not found"],
    "container.volume": ["CannotCreateVolumeError", "failed to invoke EFS utils commands: Connection timed out"],
    "container.runtime": ["ContainerRuntimeError", "ContainerRuntimeTimeoutError", "CannotStopContainerError"],
    "container.exited": ["Flow run infrastructure exited with non-zero status code 2."],
    "health.elb": [UNHEALTHY + "Connection refused)"],
    "health.container": ["(service web) (task 0abc) failed container health checks."],
    "deployment.circuit-breaker": ["ECS deployment circuit breaker: tasks failed to start."],
    "deployment.alarm": ["(service web) (deployment ecs-svc/1) deployment failed: alarm detected."],
    "request.invalid": ["ClientException: No Fargate configuration exists for given values."],
    "flow.load": ["prefect.exceptions.MissingFlowError: No flows found in the script."],
    "flow.failed": ["Finished in state Failed('Flow run encountered an exception: KeyError: 7')"],
    "prefect.auth": ["PrefectHTTPStatusError: Client error '403 Forbidden' for url 'https://prefect.test/api/logs/'"],
    "prefect.version": ["RuntimeError: Found incompatible versions: client: 3.7.0, server: 2.20.0."],
    "aws.internal": ["InternalError", "ServerException: Service Unavailable. Please try again later."],
    "none": ["(service throttled-api) has reached a steady state.", "Essential container exited. Exit code: 0"],
    "unknown": [
        "The following containers stopped with a non-zero exit code: ['prefect']",
        "CannotStartContainerError: Error response from daemon: failed to create shim...",
        PULL + "failed to do request: x509: certificate signed by unknown authority",
        "Error: the agent's location attribute is not set",
    ],
}
LABELLED = [(message, cause) for cause, messages in EXAMPLES.items() for message in messages]


@pytest.mark.parametrize(("message", "cause"), LABELLED)
def test_each_kind_of_message_gives_its_cause(message, cause):
    assert classify_message(message).cause.id == cause


@pytest.mark.parametrize(
    ("message", "says"),
    [
        (SECRETS + "unable to retrieve secrets from ssm: context deadline exceeded", "It was SSM."),
        (SECRETS + "unable to retrieve secret from asm: TLS handshake timeout", "It was Secrets Manager."),
        (SECRETS + "unable to retrieve ecr registry auth: dial tcp 192.0.2.7:443", "It was ECR."),
        ("CannotPullContainerError: 1.dkr.ecr.x.amazonaws.com/a: Get https://b.s3.x.amazonaws.com: i/o timeout", "S3"),
        ("ResourceInitializationError: failed to validate logger args: dial tcp", "It was CloudWatch Logs."),
        (UNHEALTHY + "Request timed out)", "timed out"),
        (UNHEALTHY + "Health checks failed with these codes: [404])", "path"),
        (UNHEALTHY + "Health checks failed)", "nothing listens on the port"),
        (UNHEALTHY + "Target is in an Availability Zone that is not enabled for the load balancer)", "zone"),
        ("Tasks provisioning capacity limit exceeded.", "500"),
        (PULL + "unexpected status code https://registry.test/v2/etl/manifests/sha256:0ab...", "cut off"),
    ],
)
def test_finding_narrows_its_cause(message, says):
    finding = classify_message(message)
    assert says in finding.explanation
    assert finding.fix != finding.cause.fix


@pytest.mark.parametrize("cause", [each for each in Cause if each is not Cause.NONE])
def test_cause_has_checks_and_is_read_back_from_a_run_s_state(cause):
    assert cause.checks
    assert classify_message(f"It was retried 5 times. {Finding(cause, 'RESOURCE:CPU')}").cause is cause


@pytest.mark.parametrize("cause", [each for each in Cause if each is not Cause.NONE])
def test_recovery_and_status_know_each_cause_s_message_as_ours(cause):
    finding = Finding(cause, "RESOURCE:CPU")
    message = f"It was retried 5 times. {finding}"
    assert is_reported_crash(Crashed(message=message))
    assert without_fix(message) == f"It was retried 5 times. [{cause.id}] {finding.explanation}"


@pytest.mark.parametrize(
    "message",
    [
        PULL + 'failed to authorize: failed to fetch anonymous token: Get "https://auth.test/token?sc...',
        "CannotCreateContainerError: Error response from daemon: No such image: etl:7",
        "CannotCreateContainerError: mkdir /var/lib/docker/overlay2/0abc: no such file or directory",
        "CannotCreateContainerError: devmapper: Error mounting the device",
        WORKER + "NoCredentialsError: Unable to locate credentials",
        LAUNCH + "failed to initialize logging driver: NoCredentialProviders: no valid providers in chain",
        WORKER + "TaskDefinition is inactive",
    ],
)
def test_fault_that_may_pass_does_not_end_a_run(message):
    assert classify_message(message).may_pass


SECRET = "Zq8hunter2Zq8hunter2"


@pytest.mark.parametrize(
    "text",
    [
        f"PREFECT_API_KEY=pnu_{SECRET}",
        f"https://deploy:{SECRET}@git.test/flows.git",
        f"https://{SECRET}@git.test/flows.git",
        f"https://bucket.test/layer?X-Amz-Security-Token={SECRET}&X-Amz-Signature={SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"PREFECT_API_AUTH_STRING: admin:{SECRET}",
        f"{{'password': 'a {SECRET}'}}",
        f'{{"name": "DB_PASSWORD", "value": "{SECRET}"}}',
        f"Driver=x;UID=etl;PWD={SECRET};",
        f"DB_PASS={SECRET}",
        f"X-Api-Key: {SECRET}",
        f"SECRET_KEY: {SECRET}",
        f"postgres://etl:a/{SECRET}@db.test/etl",
        f"AWS_SECRET_ACCESS_KEY = {SECRET}",
    ],
)
def test_secret_is_masked_wherever_a_line_breaks(text):
    for at in range(len(text)):
        shown = masked(f"failed: {text[:at]}\n{text[at:]} (end)").replace(" ", "")
        assert "hunter2" not in shown
        assert shown.startswith("failed:")


@pytest.mark.parametrize(
    "text",
    [
        SECRETS + "execution resource retrieval failed",
        "unable to retrieve secret from asm: arn:aws:secretsmanager:eu-west-1:111122223333:secret:etl-AbCdEf",
        "failed to fetch anonymous token: unexpected status",
        "failed to resolve ref registry.test/etl@sha256:0abc: no basic auth credentials",
    ],
)
def test_masking_leaves_the_message_readable(text):
    assert masked(text) == text
