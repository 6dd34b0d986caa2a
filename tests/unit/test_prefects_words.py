"""Each message of Prefect's that a decision rests on is in the source of the default image's version."""

import ast
from functools import cache

import pytest

from cdktf_prefect_ecs import claim
from cdktf_prefect_ecs.clients import run_history
from cdktf_prefect_ecs.contract.states import SUBMISSION_CRASHES
from cdktf_prefect_ecs.spec.images import PREFECT_IMAGE
from cdktf_prefect_ecs.spec.versions import NEWEST_TESTED, Version
from sandbox.local import TOOLS, image_of

(PACKAGES,) = (TOOLS / "sandbox").glob("lib/python*/site-packages")
WORDS = {
    "prefect/workers/base.py": SUBMISSION_CRASHES[:1],
    "prefect_aws/observers/ecs.py": run_history._OBSERVERS_CRASHES,
    "prefect/server/orchestration/core_policy.py": (claim.SLOT_LOST, claim.SLOT_TAKEN),
    "prefect/runner/*.py prefect/states.py": run_history._FLOWS_CRASHES,
}


@cache
def texts_in(patterns, packages=PACKAGES):
    trees = (ast.parse(file.read_bytes()) for pattern in patterns.split() for file in packages.glob(pattern))
    constants = (node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [each for each in constants if isinstance(each, str)]


@pytest.mark.parametrize(("files", "words"), [(files, each) for files in WORDS for each in WORDS[files]])
def test_a_message_starts_with_the_words(files, words):
    assert any(text.startswith(words) for text in texts_in(files))


def test_versions_that_the_library_names_are_those_that_are_tested():
    assert (image_of("sandbox"), Version.of_image(image_of("newest"))) == (PREFECT_IMAGE, NEWEST_TESTED)
    assert (PACKAGES / f"prefect-{Version.of_image(PREFECT_IMAGE)}.dist-info").exists()
    assert f"-{PACKAGES.parent.name}-" in PREFECT_IMAGE
