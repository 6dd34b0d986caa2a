"""Builds and installs the library outside the checkout, offline, from what `make setup` downloaded."""

import json
import os
import shutil
import subprocess

from sandbox.local import ROOT, TOOLS

BOOT = TOOLS / "bootstrap" / "bin"
# The only Python for which the full Prefect has been downloaded.
PYTHON = TOOLS / "image" / "bin" / "python"
_GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")


def run(command, folder, environment=None):
    shell = isinstance(command, str)
    result = subprocess.run(
        command, shell=shell, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def uv(folder, *arguments, **settings):
    offline = {"UV_CACHE_DIR": str(TOOLS / "cache" / "uv"), "UV_OFFLINE": "1", "UV_PYTHON": str(PYTHON)}
    return run([BOOT / "uv", *arguments], folder, os.environ | offline | settings)


def locked_versions(folder, *categories):
    """A constraints file. The cache lists newer releases than it holds."""
    lock = json.loads((ROOT / "Pipfile.lock").read_text())
    path = folder / "constraints.txt"
    packages = {name: it for each in ("default", *categories) for name, it in lock[each].items()}
    path.write_text("".join(f"{name}{it['version']}\n" for name, it in packages.items()))
    return path


def commit_all(folder):
    for arguments in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--no-verify", "-m", "Start"]):
        run([*_GIT, *arguments], folder)
    return run(["git", "rev-parse", "HEAD"], folder).strip()


def copy_checkout(target):
    """The files as they are now, committed or not."""
    for name in run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


def build(source, target):
    """The sdist, and the wheel that uv builds from that."""
    uv(source, "build", "--out-dir", target)
    (sdist,), (wheel,) = target.glob("*.tar.gz"), target.glob("*.whl")
    return sdist, wheel
