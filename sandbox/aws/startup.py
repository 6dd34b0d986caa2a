"""What ECS does with the execution role before a container starts: secrets, log group and image."""

import json
import os
import random
import re
import shutil
import threading
import time
from pathlib import Path

from botocore.exceptions import ClientError

from sandbox.aws import pace
from sandbox.aws.backend import ACCOUNT, REGION, Backend, Json, arn
from sandbox.aws.ecr import Ecr
from sandbox.aws.faults import Faults
from sandbox.aws.trail import Trail

_ECR_IMAGE = re.compile(
    r"(?P<account>\d{12})\.dkr\.ecr\.(?P<region>[^.]+)\.amazonaws\.com/(?P<repository>[^:@]+)"
    r"(:(?P<tag>[^@]+))?(@(?P<digest>.+))?"
)
_SECRETS = "ResourceInitializationError: unable to pull secrets or registry auth"
_NO_ANSWER = "failed to do request: dial tcp 192.0.2.1:443: i/o timeout"
_GUARDDUTY_IMAGE = f"694911143906.dkr.ecr.{REGION}.amazonaws.com/aws-guardduty-agent-fargate:v1.0.0-Fg_x86_64"
_GUARDDUTY_REPOSITORY = f"arn:aws:ecr:{REGION}:694911143906:repository/aws-guardduty-agent-fargate"
_GUARDDUTY_REFUSAL = (
    f"CannotPullContainerError: pull image manifest has been retried 1 time(s): failed to resolve ref "
    f"{_GUARDDUTY_IMAGE}: unexpected status from HEAD request: 403 Forbidden"
)


class StartError(Exception):
    """The message becomes the task's stoppedReason."""


class Startup:
    def __init__(self, backend: Backend, ecr: Ecr, trail: Trail) -> None:
        self._backend, self._ecr, self._trail = backend, ecr, trail
        self._random, self._counting = random.Random(0), threading.Lock()
        self._image_files: dict[str, Path] = {}
        self._image_programs: dict[str, str] = {}

    def draw_seconds(self) -> float:
        return pace.TASK_START + self._random.uniform(-1, 1) * pace.TASK_START_SPREAD

    def reseed(self) -> None:
        """So that each drill draws the same start times."""
        self._random.seed(0)

    def prepare(self, role: str, container: Json, faults: Faults) -> dict[str, str]:
        """Raise what ECS would, or return the container's secrets."""
        secrets = {
            each["name"]: self._read_secret(role, each["valueFrom"], faults) for each in container.get("secrets", [])
        }
        if "logConfiguration" in container:
            self._open_log(role, container["logConfiguration"]["options"]["awslogs-group"])
        self._mount_volumes(faults)
        self._pull(role, container["image"], faults)
        return secrets

    def set_image_files(self, request: Json) -> Json:
        self._image_files[request["image"]] = Path(request["folder"])
        return {}

    def set_image_programs(self, request: Json) -> Json:
        self._image_programs[request["ending"]] = request["folder"]
        return {}

    def environment_of(self, image: str) -> dict[str, str]:
        """An image that has no programs of its own gets the sandbox's."""
        folders = [folder for ending, folder in self._image_programs.items() if image.endswith(ending)]
        return {"PATH": os.pathsep.join([*folders, os.defpath])} if folders else {}

    def add_agent(self, role: str, task_id: str, faults: Faults) -> Json:
        """GuardDuty's container. The task runs on without it if it cannot be pulled."""
        agent = {"name": f"aws-guardduty-agent-{task_id[:5]}", "image": _GUARDDUTY_IMAGE}
        try:
            for action in ("ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"):
                self._require(role, action, _GUARDDUTY_REPOSITORY, "")
            is_refused = faults.guardduty == "refused"
        except StartError:
            is_refused = True
        return agent | ({"reason": _GUARDDUTY_REFUSAL, "lastStatus": "STOPPED"} if is_refused else {})

    def unpack(self, image: str, folder: Path) -> None:
        """Put the files of the image's working directory into the container's."""
        if files := self._image_files.get(image):
            shutil.copytree(files, folder, dirs_exist_ok=True)

    def ship_log(self, container: Json, task_id: str, lines: list[str]) -> None:
        if lines and (options := container.get("logConfiguration", {}).get("options")):
            logs, name = (
                self._backend.client("logs"),
                f"{options['awslogs-stream-prefix']}/{container['name']}/{task_id}",
            )
            stream = {"logGroupName": options["awslogs-group"], "logStreamName": name}
            logs.create_log_stream(**stream)
            now = int(time.time() * 1000)
            logs.put_log_events(**stream, logEvents=[{"timestamp": now, "message": line} for line in lines if line])

    def _read_secret(self, role: str, value_from: str, faults: Faults) -> str:
        # After a secret's ARN come a JSON key, a version's stage and a version's id. Each may be empty.
        parts = value_from.split(":")
        secret, (key, stage, version) = ":".join(parts[:7]), parts[7:] or ("", "", "")
        is_parameter = parts[2] == "ssm"
        self._require(role, "ssm:GetParameters" if is_parameter else "secretsmanager:GetSecretValue", secret, _SECRETS)
        if faults.secrets_missing:
            raise StartError(f"{_SECRETS}: ResourceNotFoundException: Secrets Manager can't find the specified secret.")
        if is_parameter:
            return self._read_parameter(secret)
        chosen = {name: value for name, value in (("VersionStage", stage), ("VersionId", version)) if value}
        try:
            text = self._backend.client("secretsmanager").get_secret_value(SecretId=secret, **chosen)["SecretString"]
            return str(json.loads(text)[key] if key else text)
        except ClientError as error:
            raise StartError(f"{_SECRETS}: {error.response['Error']['Code']}: {secret}") from None
        except (KeyError, ValueError):
            raise StartError(
                f"{_SECRETS}: retrieved secret from Secrets Manager did not contain json key {key}"
            ) from None

    def _read_parameter(self, parameter: str) -> str:
        found = self._backend.client("ssm").get_parameters(Names=[parameter], WithDecryption=True)["Parameters"]
        if not found:
            raise StartError(f"{_SECRETS}: unable to retrieve secrets from ssm: invalid ssm parameters: {parameter}")
        return str(found[0]["Value"])

    def _open_log(self, role: str, group: str) -> None:
        prefix = "ResourceInitializationError: failed to validate logger args"
        for action in ("logs:CreateLogStream", "logs:PutLogEvents"):
            self._require(role, action, arn("logs", f"log-group:{group}:log-stream:any"), prefix)
        found = self._backend.client("logs").describe_log_groups(logGroupNamePrefix=group)["logGroups"]
        if group not in (each["logGroupName"] for each in found):
            raise StartError(f"{prefix}: ResourceNotFoundException: The specified log group does not exist.")

    def _mount_volumes(self, faults: Faults) -> None:
        with self._counting:
            if faults.efs_resets:
                faults.efs_resets -= 1
                raise StartError(
                    "ResourceInitializationError: failed to invoke EFS utils commands to set up EFS volumes: stderr: "
                    "b'mount.nfs4: Connection reset by peer' : unsuccessful EFS utils command execution; code: 32"
                )

    def _pull(self, role: str, image: str, faults: Faults) -> None:
        prefix = (
            f"CannotPullContainerError: pull image manifest has been retried 1 time(s): failed to resolve ref {image}"
        )
        match = _ECR_IMAGE.fullmatch(image)
        if match is None:
            self._pull_from_docker_hub(prefix, faults)
            return
        if faults.registry_down:
            raise StartError(f"{prefix}: {_NO_ANSWER}")
        account, repository = match["account"], match["repository"]
        # Given both, a container runtime asks only for the digest.
        image_id = {"imageDigest": match["digest"]} if match["digest"] else {"imageTag": match["tag"] or "latest"}
        resource = f"arn:aws:ecr:{match['region']}:{account}:repository/{repository}"
        self._require(role, "ecr:GetAuthorizationToken", "*", prefix)
        self._require(role, "ecr:BatchGetImage", resource, prefix)
        self._require(role, "ecr:GetDownloadUrlForLayer", resource, prefix)
        if self._ecr.is_stored(account, repository, image_id):
            return
        if account == ACCOUNT and self._ecr.rule_for(repository):
            self._require(role, "ecr:BatchImportUpstreamImage", resource, prefix)
            self._require(role, "ecr:CreateRepository", resource, prefix)
            self._pull_from_docker_hub(prefix, faults)
            answer = self._ecr.batch_get_image({"repositoryName": repository, "imageIds": [image_id]})
            if answer is None or answer["images"]:
                return
        raise StartError(f"{prefix}: not found")

    def _pull_from_docker_hub(self, prefix: str, faults: Faults) -> None:
        if faults.docker_hub_down:
            raise StartError(f"{prefix}: {_NO_ANSWER}")
        if faults.docker_hub_pulls == 0:
            raise StartError(f"{prefix}: 429 Too Many Requests - Server message: toomanyrequests")
        if faults.docker_hub_pulls:
            faults.docker_hub_pulls -= 1

    def _require(self, role: str, action: str, resource: str, prefix: str) -> None:
        self._trail.note(role, action, {"Resource": resource})
        if not self._backend.allows(role, action, resource):
            raise StartError(
                f"{prefix}: AccessDeniedException: {role} is not authorized to perform {action} on {resource}"
            )
