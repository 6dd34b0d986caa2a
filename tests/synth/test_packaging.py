"""What the sdist and the wheel hold, and what a type checker makes of the installed wheel."""

import sys
import tarfile
import zipfile

import pytest

from tests import installs

pytestmark = pytest.mark.toolchain

LEFT_BY_USE = (".tools/tool", ".sandbox/logs/prefect.log", "terraform.production.tfstate", "cdktf.out/x", "notes.txt")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = installs.copy_checkout(tmp_path_factory.mktemp("source"))
    for name in LEFT_BY_USE:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text("private")
    return copy


@pytest.fixture(scope="module")
def built(source, tmp_path_factory):
    return installs.build(source, tmp_path_factory.mktemp("dist"))


def test_wheel_from_the_sdist_holds_every_file_of_the_package(source, built):
    root = source / "constructs"
    expected = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}
    with zipfile.ZipFile(built[1]) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == expected
    data = ("py.typed", "sizing/instance_types.csv", "controller/requirements.lock", "starter/files/.gitignore")
    assert held > {f"cdktf_prefect_ecs/{name}" for name in data}


def test_sdist_holds_only_the_package_and_its_manual(built):
    with tarfile.open(built[0]) as sdist:
        top = {name.split("/")[1] for name in sdist.getnames()}
    assert top == {"constructs", "docs", "README.md", "CHANGELOG.md", "pyproject.toml", "PKG-INFO", ".gitignore"}


def test_mypy_passes_a_new_project_and_finds_a_wrong_type_with_the_installed_wheel(built, tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    installs.uv(tmp_path, "venv", "--python", installs.BOOT / "python", "venv")
    installs.uv(tmp_path, "pip", "install", "--python", python, "-c", installs.locked_versions(tmp_path), built[1])
    installs.run([python.with_name("prefect-ecs"), "init", "project", "--alert-email=me@example.com"], tmp_path)
    (tmp_path / "project" / "wrong.py").write_text("from cdktf_prefect_ecs import Pool\n\nPool(5)\n")

    mypy = f"'{sys.executable}' -m mypy --strict --no-error-summary --python-executable ../venv/bin/python"
    assert installs.run(f"{mypy} main.py stacks wrong.py 2>&1 || true", tmp_path / "project").splitlines() == [
        'wrong.py:3: error: Argument 1 to "Pool" has incompatible type "int"; expected "str"  [arg-type]'
    ]
