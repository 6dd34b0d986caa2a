"""What ECS does with the execution role before a container starts: secrets, log group and image."""

import re

from botocore.exceptions import ClientError

from sandbox.aws.backend import ACCOUNT, Backend, Json, arn
from sandbox.aws.ecr import Ecr

_ECR_IMAGE = re.compile(
    r"(?P<account>\d{12})\.dkr\.ecr\.(?P<region>[^.]+)\.amazonaws\.com/(?P<repository>[^:@]+)(:(?P<tag>[^@]+))?(@.+)?"
)


class StartError(Exception):
    """The message becomes the task's stoppedReason."""


class Startup:
    def __init__(self, backend: Backend, ecr: Ecr) -> None:
        self._backend, self._ecr = backend, ecr

    def prepare(self, role: str, container: Json) -> dict[str, str]:
        """Raise what ECS would, or return the container's secrets."""
        secrets = {each["name"]: self._read_secret(role, each["valueFrom"]) for each in container.get("secrets", [])}
        if "logConfiguration" in container:
            self._open_log(role, container["logConfiguration"]["options"]["awslogs-group"])
        self._pull(role, container["image"])
        return secrets

    def _read_secret(self, role: str, value_from: str) -> str:
        prefix = "ResourceInitializationError: unable to pull secrets or registry auth"
        parts = value_from.split(":")
        secret, version = ":".join(parts[:7]), {"VersionId": parts[9]} if len(parts) == 10 and parts[9] else {}
        self._require(role, "secretsmanager:GetSecretValue", secret, prefix)
        try:
            return str(
                self._backend.client("secretsmanager").get_secret_value(SecretId=secret, **version)["SecretString"]
            )
        except ClientError as error:
            raise StartError(f"{prefix}: {error.response['Error']['Code']}: {secret}") from None

    def _open_log(self, role: str, group: str) -> None:
        prefix = "ResourceInitializationError: failed to validate logger args"
        self._require(role, "logs:CreateLogStream", arn("logs", f"log-group:{group}:log-stream:any"), prefix)
        found = self._backend.client("logs").describe_log_groups(logGroupNamePrefix=group)["logGroups"]
        if group not in (each["logGroupName"] for each in found):
            raise StartError(f"{prefix}: ResourceNotFoundException: The specified log group does not exist.")

    def _pull(self, role: str, image: str) -> None:
        prefix = (
            f"CannotPullContainerError: pull image manifest has been retried 1 time(s): failed to resolve ref {image}"
        )
        match = _ECR_IMAGE.fullmatch(image)
        if match is None:
            # A public registry, reached through the NAT.
            return
        account, repository, image_id = match["account"], match["repository"], {"imageTag": match["tag"] or "latest"}
        resource = f"arn:aws:ecr:{match['region']}:{account}:repository/{repository}"
        self._require(role, "ecr:GetAuthorizationToken", "*", prefix)
        self._require(role, "ecr:BatchGetImage", resource, prefix)
        self._require(role, "ecr:GetDownloadUrlForLayer", resource, prefix)
        if self._ecr.is_stored(account, repository, image_id):
            return
        if account == ACCOUNT and self._ecr.rule_for(repository):
            self._require(role, "ecr:BatchImportUpstreamImage", resource, prefix)
            self._require(role, "ecr:CreateRepository", resource, prefix)
            answer = self._ecr.batch_get_image({"repositoryName": repository, "imageIds": [image_id]})
            if answer is None or answer["images"]:
                return
        raise StartError(f"{prefix}: not found")

    def _require(self, role: str, action: str, resource: str, prefix: str) -> None:
        if not self._backend.allows(role, action, resource):
            raise StartError(
                f"{prefix}: AccessDeniedException: {role} is not authorized to perform {action} on {resource}"
            )
