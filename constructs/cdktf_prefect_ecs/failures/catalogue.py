"""Every cause that we can name. Ids appear in run states and metrics, so they never change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cause:
    id: str
    retry: bool
    """Whether the same run, submitted again a few minutes later, can succeed."""
    explanation: str
    fix: str


_MORE_HOSTS = "Check the group's scaling activities, and raise Ec2(max_instances=...) if it is at its maximum."
_REDEPLOY = "Run `cdktf deploy` to put back what was changed."

_PASSING = {
    "capacity.cpu": ("No host had enough free CPU.", _MORE_HOSTS),
    "capacity.memory": ("No host had enough free memory.", _MORE_HOSTS),
    "capacity.gpu": ("No host had a free GPU.", _MORE_HOSTS),
    "capacity.eni": ("No host had a free network interface.", _MORE_HOSTS),
    "capacity.ports": ("The task's host port was taken on every host.", "Use awsvpc networking, or no fixed port."),
    "capacity.no-instances": ("The cluster had no active host for the task.", _MORE_HOSTS),
    "capacity.fargate": (
        "Fargate had no capacity at that moment.",
        "Use three zones, a smaller task, or on-demand Fargate in place of Spot.",
    ),
    "capacity.agent": (
        "The ECS agent of the task's host was disconnected.",
        "The controller replaces such a host. If it recurs, check the hosts' memory and their route to ECS.",
    ),
    "quota.vcpu": (
        "The account is at its vCPU quota.",
        "Raise the quota (L-3032A538 for Fargate, L-36FBB829 for its Spot, L-1216C47A for EC2), or lower the limits.",
    ),
    "quota.tasks": ("ECS is at a quota on the number of tasks.", "Lower the pools' limits, or raise the quota."),
    "quota.api-throttle": ("AWS throttled the request.", "Spread out the first runs of new deployments."),
    "spot.interrupted": (
        "AWS took back the Spot capacity.",
        "Run the flow on on-demand capacity, or, if it is safe to repeat, set Retries(rerun_interrupted=True).",
    ),
    "host.terminated": (
        "The task's host was terminated or retired.",
        "If the flow is safe to repeat, set Retries(rerun_interrupted=True).",
    ),
    "image.rate-limit": (
        "The registry limited the rate of pulls.",
        "Use the cached name that `prefect-ecs image NAME` prints.",
    ),
    "network.unreachable": (
        "A service that the task needs did not answer.",
        "If it lasts, check that service, the NAT, the VPC endpoints and the pool's security group.",
    ),
    "network.no-ips": (
        "The subnet had no free address.",
        "Free addresses in the private subnets, or lower the limits.",
    ),
    "container.runtime": ("The container runtime failed.", "If it recurs on EC2, check the host's disk and load."),
    "aws.internal": ("AWS had an internal error.", "If it recurs, check the AWS Health Dashboard."),
    "start.timeout": (
        "The flow did not start in time.",
        "Check the task's log for a step that hangs, or raise Timings(start_timeout_seconds=...).",
    ),
    "start.no-task": (
        "The worker took the run, and no task came of it.",
        "If it recurs, look in the worker's log for why it restarts.",
    ),
    "start.slot-lost": (
        "The run's slot in its deployment's concurrency limit lapsed while its task was starting.",
        "Raise grace_period_seconds in the deployment's concurrency options.",
    ),
    "task.gone": (
        "The run's task is gone, and ECS no longer says why.",
        "Search the deployment's event archive for the task.",
    ),
}

_LASTING = {
    "capacity.attribute": (
        "No host has what the task requires, such as its architecture or its subnet's zone.",
        "Compare the task definition's requirements with the hosts' attributes.",
    ),
    "image.not-found": ("The image does not exist.", "Push it, or correct the deployment's `image`."),
    "image.auth": (
        "The registry refused the pull, or the image's name is wrong.",
        "Check the name. For a private image, add its Registry to `registries`.",
    ),
    "image.platform": (
        "The image is not built for the pool's architecture.",
        "Build it for that platform, or use a pool of the image's architecture.",
    ),
    "iam.execution-role": (
        "The execution role may not read something that the task needs to start.",
        "Grant the named action on the pool's execution_role.",
    ),
    "iam.assume-role": ("ECS could not assume one of the task's roles.", _REDEPLOY),
    "iam.caller": ("The caller's role may not make the request.", "Grant the named action on the worker's role."),
    "iam.service-linked-role": (
        "The account lacks ECS's service-linked role.",
        "Run `aws iam create-service-linked-role --aws-service-name ecs.amazonaws.com`.",
    ),
    "logs.missing-group": ("The task's log group does not exist.", _REDEPLOY),
    "logs.permission": ("The execution role may not write the task's logs.", _REDEPLOY),
    "secret.not-found": (
        "A secret that the task needs does not exist, or is deleted.",
        "Restore the secret, or correct its name and deploy.",
    ),
    "container.oom": (
        "The container ran out of memory.",
        "Raise the deployment's `memory`, or the pool's TaskSize(memory_mib=...).",
    ),
    "container.disk": ("The task's disk is full.", "Shrink the image, or raise Ec2(disk_gib=...)."),
    "container.command": (
        "The container's command could not be started.",
        "Install Prefect in the image, or correct the deployment's `command`.",
    ),
    "container.volume": ("A volume could not be mounted.", "Check the volume, its mount targets and their rules."),
    "container.exited": ("The container exited before the flow run ended.", "Read the end of the task's log."),
    "health.elb": ("The task failed its load balancer's health check.", "Check the target group's port and path."),
    "health.container": ("The container failed its health check.", "Read the task's log."),
    "deployment.circuit-breaker": (
        "A service's new tasks kept failing, so ECS stopped its deployment.",
        "Look at why those tasks stopped.",
    ),
    "request.invalid": ("ECS refused the request as invalid.", "Correct the job variable that the message names."),
    "task.stopped": ("Someone stopped the task.", "CloudTrail's StopTask event says who."),
    "none": ("Nothing failed.", ""),
    "unknown": ("The evidence names no cause that we know.", "Read the run's log and its task's."),
}

CAUSES = {
    id: Cause(id, retry, explanation, fix)
    for retry, causes in ((True, _PASSING), (False, _LASTING))
    for id, (explanation, fix) in causes.items()
}
