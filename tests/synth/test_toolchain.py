import json
import platform
import shutil
import socket
import subprocess
import zipfile

import pytest
from cdktf import TerraformStack

from cdktf_prefect_ecs import Alerts, AwsProvider, Secret
from cdktf_prefect_ecs.orchestration.package import dependency_layer, function_code
from sandbox.local import ROOT, TOOLS
from sandbox.project import NEWEST_PROVIDER, OLDEST_PROVIDER, toolchain_environment
from tests.synth import stacks

pytestmark = pytest.mark.toolchain


# The others add little but time.
ON_OLDEST = (
    stacks.production,
    stacks.private_server,
    stacks.every_option,
    stacks.gpu,
    stacks.existing_vpc,
    stacks.github,
)


@pytest.mark.parametrize(
    ("build", "mirror"),
    [
        *(pytest.param(build, OLDEST_PROVIDER, id=f"{build.__name__}-6.25") for build in ON_OLDEST),
        *(pytest.param(build, NEWEST_PROVIDER, id=f"{build.__name__}-newest") for build in stacks.ALL),
    ],
)
def test_terraform_validates_without_warnings(synthesized, tmp_path, build, mirror):
    folder = shutil.copytree(synthesized(build).folder, tmp_path / "stack")
    run = {"cwd": folder, "env": toolchain_environment(tmp_path, mirror), "capture_output": True, "text": True}
    subprocess.run(["terraform", "init", "-backend=false"], check=True, **run)
    verdict = json.loads(subprocess.run(["terraform", "validate", "-json"], check=False, **run).stdout)
    assert verdict["diagnostics"] == []


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="Lambda's wheels do not load here"
)
def test_lambda_package_imports_with_only_the_runtimes_boto3(tmp_path):
    for archive in (dependency_layer(), function_code()):
        with zipfile.ZipFile(archive.path) as package:
            package.extractall(tmp_path)
        assert archive.path.stat().st_size < 50 * 10**6
    (installed,) = (TOOLS / "emulator" / "lib").glob("python3*/site-packages")
    for name in ("boto3", "botocore", "dateutil", "jmespath", "s3transfer", "six.py", "urllib3"):
        (tmp_path / name).symlink_to(installed / name)
    sources = (ROOT / "constructs" / "cdktf_prefect_ecs" / "controller").rglob("[a-z]*.py")
    modules = [".".join(path.relative_to(ROOT / "constructs").with_suffix("").parts) for path in sources]
    assert "cdktf_prefect_ecs.controller.recovery.decisions" in modules
    check = (
        f"import sys; sys.path[:0] = {[str(tmp_path / 'python'), str(tmp_path)]!r}; "
        f"import {', '.join(modules)}, prefect; "
        "print(prefect.__file__)"
    )
    python = TOOLS / "conda" / "bin" / "python"
    found = subprocess.check_output([python, "-I", "-S", "-c", check], env={"PREFECT_HOME": str(tmp_path)}, text=True)
    assert found.startswith(str(tmp_path / "python"))


def test_pipfile_lock_is_current():
    result = subprocess.run([TOOLS / "bootstrap/bin/pipenv", "verify"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_wrong_secret_variable_stops_the_plan_before_anything_is_printed_or_read(tmp_path):
    def build(app):
        stack = TerraformStack(app, "data")
        provider = AwsProvider(stack, "aws", region="eu-west-1")
        for setting in ("skip_credentials_validation", "skip_requesting_account_id", "skip_metadata_api_check"):
            provider.add_override(setting, True)
        stacks.platform(stack, alerts=Alerts(slack_webhook=Secret.from_variable("slack")))

    values = {"TF_VAR_slack": "http://hooks.example.com/hunter2", "TF_VAR_docker_hub": "user:token"}
    # A bound port that does not listen refuses any call to AWS.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        aws = {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
        }
        environment = toolchain_environment(tmp_path, NEWEST_PROVIDER) | aws | values
        run = {
            "cwd": stacks.Configuration(build, tmp_path).folder,
            "env": environment,
            "capture_output": True,
            "text": True,
        }
        subprocess.run(["terraform", "init"], check=True, **run)
        result = subprocess.run(["terraform", "plan", "-no-color", "-input=false"], check=False, **run)
    printed = result.stdout + result.stderr
    assert (result.returncode, printed.count("Error:")) == (1, 1)
    assert "starting with https://" in " ".join(printed.split())
    assert len(printed.splitlines()) < 30
    assert "hunter2" not in printed
