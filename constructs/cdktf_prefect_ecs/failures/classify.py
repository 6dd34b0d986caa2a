"""From a message or a stopped task to its cause."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cdktf_prefect_ecs.failures.catalogue import CAUSES, Cause

OUR_STOP = "prefect-ecs: "
"""Starts the reason of each task that the controller stops. A cause's id may follow."""

_NETWORK = (
    r"dial tcp|i/o timeout|tls handshake timeout|context deadli|context canceled|request canceled|connection issue"
    r"|connection (?:refused|reset|aborted|timed out)|network is unreachable|no route to host|no such host"
    r"|could not resolve host|name resolution|name or service not known|(?:failed to|couldn't|could not) connect"
    r"|connect(?:ion)?error|connecttimeout|readtimeout|read timed out|all connection attempts failed|early eof"
    r"|check your network|bad gateway|service unavailable|gateway time-?out|returned error: 5\d\d"
)
_OVERLOAD = r"429 too many|500 internal server|readerror|writeerror|remoteprotocolerror|slowdown|throttling"
_DENIED = r"accessdenied|not authorized to perform"
_STARTING = r"resourceinitializationerror|cannotpull|fetching secret|unable to (?:pull|retrieve)"

# The first rule whose patterns are all found wins. The tail of a message outranks its prefix, which often misleads.
_RULES: tuple[tuple[str, ...], ...] = (
    ("container.oom", r"outofmemory"),
    ("spot.interrupted", r"spotinterruption|spot task was interrupted"),
    ("host.terminated", r"host ec2.{0,60}terminated|terminationnotice|infrastructurehealth|instance deregistration"),
    ("host.terminated", r"performing maintenance"),
    ("container.disk", r"no space left|disk quota exceeded"),
    ("network.no-ips", r"insufficientfreeaddresses|enough free addresses|attempting to create network interface"),
    ("image.rate-limit", r"toomanyrequests|429 too many|rate exceeded", r"pull|registry"),
    ("quota.api-throttle", r"throttling|rate exceeded|too many concurrent attempts|requestlimitexceeded"),
    ("quota.vcpu", r"limit on the number of vcpus|vcpulimitexceeded|more vcpu capacity"),
    ("quota.tasks", r"limit on the number of tasks|provisioning capacity limit"),
    ("capacity.fargate", r"capacity is unavailable"),
    ("capacity.cpu", r"resource:cpu|insufficient cpu"),
    ("capacity.memory", r"resource:memory|insufficient memory"),
    ("capacity.gpu", r"resource:gpu|insufficient gpu"),
    ("capacity.eni", r"resource:eni"),
    ("capacity.ports", r"resource:ports|already using a port"),
    ("capacity.agent", r"(?-i:\bAGENT\b)|agent connected"),
    ("capacity.attribute", r"(?-i:\b(?:ATTRIBUTE|LOCATION)\b)|missing an attribute|placement constraint unsatisfied"),
    (
        "capacity.no-instances",
        # The last two are the worker's rewordings, which drop ECS's reason.
        r"no container instances|no active instances|empty capacity provider"
        r"|have any container instances|due to a capacity provider error",
    ),
    ("container.volume", r"cannotcreatevolume|efs utils|failed to mount"),
    ("network.unreachable", _NETWORK),
    ("iam.service-linked-role", r"service.linked role"),
    ("iam.assume-role", r"unable to assume"),
    ("logs.permission", _DENIED, r"logger args|logging driver"),
    ("logs.missing-group", r"log group does not exist"),
    ("iam.execution-role", _DENIED, _STARTING),
    ("iam.caller", _DENIED),
    ("secret.not-found", r"resourcenotfound|invalid (?:ssm )?parameters|marked for deletion|json key", r"secret|ssm"),
    ("image.platform", r"matching platform|no matching manifest|exec format error"),
    ("image.auth", r"cannotpull", r"access denied|unauthorized|403 forbidden|no basic auth|authorization failed"),
    ("image.not-found", r"cannotpull", r"not found|manifest unknown|does not exist"),
    ("container.command", r"executable file not found|starting container process|cannotstart.{0,300}no such file"),
    ("container.runtime", r"containerruntime|cannot(?:start|stop|inspect|create)container|dockertimeout"),
    ("health.elb", r"elb health checks"),
    ("health.container", r"container health checks"),
    ("deployment.circuit-breaker", r"circuit breaker"),
    ("aws.internal", r"internal ?error|serverexception|serviceunavailable|timeout waiting for network interface"),
    ("start.slot-lost", r"concurrency slot lost during provisioning"),
    (
        "request.invalid",
        r"invalidparameter|clientexception|paramvalidationerror|overrides length|network configuration error",
    ),
    ("none", r"exited successfully"),
)  # fmt: skip


@dataclass(frozen=True)
class Finding:
    cause: Cause
    evidence: str = ""

    @classmethod
    def of(cls, id: str, evidence: str = "") -> "Finding":
        return cls(CAUSES[id], evidence)

    def __str__(self) -> str:
        evidence = f" Evidence: {self.evidence}" if self.evidence else ""
        return f"[{self.cause.id}] {self.cause.explanation} Fix: {self.cause.fix}{evidence}"


def classify_message(message: str) -> Finding:
    for id, *patterns in _RULES:
        if all(re.search(pattern, message, re.I | re.S) for pattern in patterns):
            return Finding.of(id, message)
    return Finding.of("unknown", message)


def classify_task(task: Mapping[str, Any]) -> Finding:
    """The cause of a stop, from a DescribeTasks entry or an event's detail."""
    reason, containers = task.get("stoppedReason", ""), task.get("containers", [])
    if reason.startswith(OUR_STOP):
        id = reason.removeprefix(OUR_STOP)
        return Finding.of(id if id in CAUSES else "none")
    # A person's reason is free text, which must not be read as a fault.
    if task.get("stopCode") == "UserInitiated" and classify_message(reason).cause.id != "host.terminated":
        return Finding.of("task.stopped", reason)
    evidence = " / ".join(filter(None, [reason, *(container.get("reason") for container in containers)]))
    cause = classify_message(f"{task.get('stopCode', '')} {evidence}").cause
    codes = [container["exitCode"] for container in containers if container.get("exitCode") is not None]
    if cause.id == "unknown" and codes:
        return Finding.of("container.exited" if any(codes) else "none", f"exit code {max(codes)}")
    return Finding(cause, evidence)


def classify_early_exit(log: list[str]) -> Finding:
    """Why a container ended before its flow began, from its last lines. Only the network is a passing cause there."""
    lines = [line.strip() for line in log if line.strip()]
    # Prefect's hint for a failed clone is all that is left of git's message when the URL holds a login.
    if network := [line for line in lines if re.search(f"{_NETWORK}|{_OVERLOAD}", line, re.I)]:
        return Finding.of("network.unreachable", network[-1])
    errors = [line for line in lines if re.match(r"[\w.]{1,200}(Error|Exception)\b|exec ", line)]
    if errors and (finding := classify_message(errors[0])).cause.id == "image.platform":
        return finding
    return Finding.of("container.exited" if errors else "unknown", " / ".join((errors or lines)[-3:]))
