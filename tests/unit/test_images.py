import pytest

from cdktf_prefect_ecs import ConfigurationError
from cdktf_prefect_ecs.spec.images import Image

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("name", "cached"),
    [
        ("python:3.12", "library/python:3.12"),
        (" python:3.12\n", "library/python:3.12"),
        ("python", "library/python:latest"),
        ("docker.io/python:3.12", "library/python:3.12"),
        ("index.docker.io/library/python:3.12", "library/python:3.12"),
        ("prefecthq/prefect:3-latest", "prefecthq/prefect:3-latest"),
        (f"python:3.12@{DIGEST}", f"library/python:3.12@{DIGEST}"),
        ("GHCR.io/team/group/flows:V1", "team/group/flows:V1"),
        ("quay.io/flows:1", "flows:1"),
    ],
)
def test_cached_name(name, cached):
    assert Image.parse(name).cached_name("ecr", "prefix") == f"ecr/prefix/{cached}"


@pytest.mark.parametrize(("name", "host"), [("localhost/a", "localhost"), ("registry:5000/a:1", "registry:5000")])
def test_first_part_is_a_host_only_when_docker_would_say_so(name, host):
    assert Image.parse(name).host == host


def test_ecr_image_knows_its_repository():
    image = Image.parse("111122223333.dkr.ecr.us-east-1.amazonaws.com/team/flows:1")
    assert image.ecr_repository_arn == "arn:aws:ecr:us-east-1:111122223333:repository/team/flows"


@pytest.mark.parametrize("name", ["", "Python", "https://ghcr.io/a/b", "a b", "a:", "a//b", "a@sha256:12", "a-" * 9999])
def test_malformed_name_is_refused(name):
    with pytest.raises(ConfigurationError, match="is not an image name"):
        Image.parse(name)


def test_digest_alone_cannot_be_cached():
    with pytest.raises(ConfigurationError, match="imports only by tag"):
        Image.parse(f"python@{DIGEST}").cached_name("ecr", "prefix")
