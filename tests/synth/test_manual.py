"""The manual's snippets synthesize, and its reference is current."""

import re

import pytest

import cdktf_prefect_ecs
from sandbox.local import ROOT
from scripts import write_reference
from tests.synth import stacks

SNIPPETS = {
    f"{page} {number}": snippet
    for page in ("flows.md", "your-stack.md")
    for number, snippet in enumerate(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    )
}


@pytest.mark.parametrize("snippet", SNIPPETS.values(), ids=SNIPPETS)
def test_snippet_synthesizes_a_worker(snippet, tmp_path):
    public = {name: getattr(cdktf_prefect_ecs, name) for name in cdktf_prefect_ecs.__all__}
    given = {"prefect": stacks.PrefectApi(url=stacks.URL), "registries": [stacks.DOCKER_HUB]}
    made = stacks.Configuration(lambda app: exec(snippet, public | given | {"stack": stacks.new_stack(app)}), tmp_path)
    assert made.all("aws_ecs_service")


def test_reference_is_current():
    assert write_reference.PAGE.read_text(encoding="utf-8") == write_reference.page(), "Run `make docs`."
