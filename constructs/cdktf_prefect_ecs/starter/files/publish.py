"""Builds the flow image of this commit, pushes it to an environment, and runs `prefect deploy` with it."""

import argparse
import base64
import os
import subprocess
import sys
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from cdktf_prefect_ecs import ConfigurationError
from stacks.settings import IS_CLOUD, PREFECT_API_URL, prefect_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", help="such as dev")
    parser.add_argument("--image-from", metavar="ENVIRONMENT", help="take that environment's image, and build none")
    given = parser.parse_args()
    try:
        publish(given.environment, given.image_from)
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is not on the PATH. Install it, and run this again.")
    except (BotoCoreError, ClientError, ConfigurationError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


def publish(environment: str, source: str | None) -> None:
    tag, ecr = committed_revision(), boto3.client("ecr", region_name=os.environ.get("AWS_REGION"))
    image, is_pushed = find_image(ecr, environment, tag)
    # A tag cannot be pushed twice.
    if not is_pushed:
        log_in(ecr)
        if source:
            tested, exists = find_image(ecr, source, tag)
            if not exists:
                sys.exit(f"{source} has no image of this commit. Publish to {source} first.")
            subprocess.run(["docker", "pull", "--platform", "linux/amd64", tested], check=True)
            subprocess.run(["docker", "tag", tested, image], check=True)
        else:
            build = ["docker", "build", "--platform", "linux/amd64", "--build-arg", f"PREFECT_IMAGE={prefect_image()}"]
            subprocess.run([*build, "--tag", image, "."], check=True)
        subprocess.run(["docker", "push", image], check=True)
    is_production = str(environment == "production").lower()
    settings = {"ENVIRONMENT": environment, "FLOW_IMAGE": image, "IS_PRODUCTION": is_production}
    command = ["prefect", "--no-prompt", "deploy", "--all"]
    if PREFECT_API_URL is None:
        command = ["prefect-ecs", "connect", f"{environment}-etl-prefect", "--", *command]
    else:
        settings["PREFECT_API_URL"] = PREFECT_API_URL
        if auth := os.environ.get("TF_VAR_prefect_auth"):  # noqa: SIM112
            settings["PREFECT_API_KEY" if IS_CLOUD else "PREFECT_API_AUTH_STRING"] = auth
    subprocess.run(command, env=os.environ | settings, check=True)


def committed_revision() -> str:
    head = subprocess.run(["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True, check=False)
    if head.returncode or subprocess.check_output(["git", "status", "--porcelain", "."]):
        sys.exit("The image is tagged with the git commit, so commit your changes first.")
    return head.stdout.strip()


def find_image(ecr: Any, environment: str, tag: str) -> tuple[str, bool]:
    """Its name in the environment's repository, and whether it is there."""
    name = f"{environment}-etl/flows"
    try:
        (repository,) = ecr.describe_repositories(repositoryNames=[name])["repositories"]
    except ecr.exceptions.RepositoryNotFoundException:
        sys.exit(f"There is no repository {name} in {ecr.meta.region_name}. Run `cdktf deploy {environment}` first.")
    image = f"{repository['repositoryUri']}:{tag}"
    try:
        ecr.describe_images(repositoryName=name, imageIds=[{"imageTag": tag}])
    except ecr.exceptions.ImageNotFoundException:
        return image, False
    return image, True


def log_in(ecr: Any) -> None:
    (login,) = ecr.get_authorization_token()["authorizationData"]
    user, _, password = base64.b64decode(login["authorizationToken"]).decode().partition(":")
    command = ["docker", "login", "--username", user, "--password-stdin", login["proxyEndpoint"]]
    subprocess.run(command, input=password, text=True, check=True)


if __name__ == "__main__":
    main()
