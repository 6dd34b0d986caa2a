"""Answers the `docker` commands that a project's publish.py runs. An image is a folder of what its Dockerfile copies.

It pulls no base image and runs no RUN line. The sandbox starts a container in a copy of the folder.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import boto3
import httpx

STORE = Path.home() / "docker"


def files_of(image):
    return STORE / quote(image, safe="")


def _in_ecr(image):
    assert (STORE / "login").exists(), "no basic auth credentials"
    repository, _, tag = image.partition("/")[2].partition(":")
    return boto3.client("ecr", region_name=os.environ["AWS_REGION"]), repository, tag


def _build(image):
    files_of(image).mkdir()
    for line in Path("Dockerfile").read_text().splitlines():
        if line.startswith("COPY "):
            _, source, target = line.split()
            (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, files_of(image) / target)


def main(arguments):
    STORE.mkdir(exist_ok=True)
    with (STORE / "commands").open("a") as commands:
        print(arguments[0], file=commands)
    match arguments:
        case ["login", "--username", "AWS", "--password-stdin", _]:
            assert sys.stdin.read()
            (STORE / "login").touch()
        case ["build", "--platform", "linux/amd64", "--build-arg", base, "--tag", image, "."]:
            assert f"ARG {base.partition('=')[0]}\n" in Path("Dockerfile").read_text()
            _build(image)
        case ["pull", "--platform", "linux/amd64", image]:
            ecr, repository, tag = _in_ecr(image)
            (found,) = ecr.batch_get_image(repositoryName=repository, imageIds=[{"imageTag": tag}])["images"]
            shutil.copytree(json.loads(found["imageManifest"])["files"], files_of(image), dirs_exist_ok=True)
        case ["tag", source, image]:
            shutil.copytree(files_of(source), files_of(image))
        case ["push", image]:
            (ecr, repository, tag), folder = _in_ecr(image), str(files_of(image))
            manifest = json.dumps({"schemaVersion": 2, "layers": [], "files": folder})
            ecr.put_image(repositoryName=repository, imageManifest=manifest, imageTag=tag)
            control = f"{os.environ['AWS_ENDPOINT_URL']}/_sandbox/image-files"
            httpx.post(control, json={"image": image, "folder": folder}, trust_env=False).raise_for_status()
        case _:
            sys.exit(f"The stand-in does not know: docker {' '.join(arguments)}")


if __name__ == "__main__":
    main(sys.argv[1:])
