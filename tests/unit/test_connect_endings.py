"""However `connect` ends, it leaves no login. It runs as a real process, against a small stand-in for AWS."""

import json
import os
import signal
import stat
import subprocess
import threading
import tomllib
from contextlib import ExitStack, suppress
from dataclasses import asdict

import psutil
import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server, make_ssl_devcert

from cdktf_prefect_ecs.clients.tunnel import answers
from cdktf_prefect_ecs.contract.server import FACTS_LABEL, TUNNEL_SUFFIX, ServerFacts
from sandbox.local import ROOT
from sandbox.processes import free_port, wait_for

LOGIN = "admin:hunter2"
CLOUD = {"PREFECT_API_URL": "https://prefect.example.com/api"}
PROFILES = f"""active = "cloud"
[profiles.cloud]
PREFECT_API_URL = "{CLOUD["PREFECT_API_URL"]}"
[profiles.other]
[profiles.production]
PREFECT_LOGGING_LEVEL = "DEBUG"
"""
AFTERWARDS = {"cloud": CLOUD, "other": {}, "production": {"PREFECT_LOGGING_LEVEL": "DEBUG"}}


class Laptop(ExitStack):
    """An account with the servers `production` and `dev`, and a home folder."""

    def __init__(self, home):
        super().__init__()
        self.home, self.calls, self.facts, self.service, self.refusal = home, [], {}, "ACTIVE", None
        (home / "profiles.toml").write_text(PROFILES)
        self.port = self.serve(self._answer)
        self.environment = {
            "PATH": os.pathsep.join([str(ROOT / ".venv/bin"), str(ROOT / "sandbox/bin"), os.defpath]),
            "PYTHONPATH": str(ROOT),
            **dict.fromkeys(("HOME", "PREFECT_HOME"), str(home)),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "eu-west-1",
            "DO_NOT_TRACK": "1",
        }

    def serve(self, answer, **options):
        server = make_server("127.0.0.1", 0, Request.application(answer), threaded=True, **options)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return server.port

    def start(self, name="production", *command):
        arguments = [ROOT / ".venv/bin/prefect-ecs", "connect", name, "--port", str(free_port()), "--"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.enter_context(
            subprocess.Popen([*arguments, *command], env=self.environment, text=True, start_new_session=True, **pipes)
        )
        self.callback(self._end, process)
        return process

    def connect(self, name="production"):
        process = self.start(name)
        said = process.stdout.readline()
        assert said.startswith("The UI is at "), process.stderr.read()
        process.url = said.split()[4].removesuffix(".") + "/api"
        return process

    @property
    def profiles(self):
        return tomllib.loads((self.home / "profiles.toml").read_text())

    @property
    def holds_login(self):
        return any(LOGIN.encode() in path.read_bytes() for path in self.home.rglob("*") if path.is_file())

    def _end(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def _answer(self, request):
        if request.path == "/api/health":
            return Response("true")
        operation, asked = request.headers["X-Amz-Target"].rpartition(".")[2], json.loads(request.data)
        self.calls.append(operation)
        if operation == "DescribeServices" and self.refusal:
            return Response(json.dumps({"__type": self.refusal, "message": "No."}), 400)
        name = asked.get("taskDefinition", "").removesuffix(TUNNEL_SUFFIX)
        facts = ServerFacts(
            **dict.fromkeys(("target_group_arn", "tunnel_group_id"), "unused"),
            **{"name": name, "api_url": "http://server.invalid/api", "login_arn": f"{name}/login"} | self.facts,
            **{"replicas": 1, "task_cpu": 512, "services": [], "subnet_ids": ["subnet-1"]},
        )
        container = {"dockerLabels": {FACTS_LABEL: json.dumps(asdict(facts))}}
        running = {"runtimeId": "1", "managedAgents": [{"lastStatus": "RUNNING"}]}
        tasks = {"tasks": [{"taskArn": "task/1", "desiredStatus": "RUNNING", "containers": [running]}]}
        replies = {
            "ListTaskDefinitionFamilies": {"families": [f"production{TUNNEL_SUFFIX}", f"dev{TUNNEL_SUFFIX}"]},
            "DescribeClusters": {"clusters": [{"status": "ACTIVE"}]},
            "DescribeTaskDefinition": {
                "taskDefinition": {"taskDefinitionArn": "1", "containerDefinitions": [container]}
            },
            "GetSecretValue": {"SecretString": LOGIN},
            "DescribeServices": {"services": [{"status": self.service}] if self.service else []},
            "ListTasks": {"taskArns": []},
            "RunTask": tasks,
            "DescribeTasks": tasks,
            "StartSession": {"SessionId": "1", "StreamUrl": f"tcp://127.0.0.1:{self.port}"},
        }
        return Response(json.dumps(replies[operation]))


@pytest.fixture
def laptop(tmp_path):
    with Laptop(tmp_path) as made:
        yield made


def child(process, named):
    (found,) = [each for each in psutil.Process(process.pid).children() if named in " ".join(each.cmdline())]
    return found


def end(process):
    process.terminate()
    process.wait(30)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_signal_closes_the_tunnel_and_restores_the_profiles(laptop, number):
    connected = laptop.connect()
    assert (laptop.profiles["active"], laptop.holds_login, answers(connected.url)) == ("production", True, True)
    assert stat.S_IMODE((laptop.home / "profiles.toml").stat().st_mode) == 0o600
    connected.send_signal(number)
    assert connected.wait(30) == (0 if number == signal.SIGINT else 128 + number)
    assert laptop.profiles == {"active": "cloud", "profiles": AFTERWARDS}
    assert (laptop.holds_login, answers(connected.url)) == (False, False)


def test_the_login_is_removed_after_the_whole_job_is_killed(laptop):
    connected = laptop.connect()
    os.killpg(connected.pid, signal.SIGKILL)
    # The keeper has the same standard error, so this ends when the keeper does.
    assert "Traceback" not in connected.communicate(timeout=30)[1]
    assert (laptop.profiles, laptop.holds_login) == ({"active": "cloud", "profiles": AFTERWARDS}, False)


def test_a_shutdown_s_signal_to_the_keeper_does_not_leave_the_login(laptop):
    connected = laptop.connect()
    child(connected, "profile_keeper").terminate()
    end(connected)
    assert (laptop.profiles["active"], laptop.holds_login) == ("cloud", False)


def test_the_next_connect_clears_up_after_a_power_cut(laptop):
    cut_off = laptop.connect()
    child(cut_off, "profile_keeper").kill()
    end(cut_off)
    assert (laptop.profiles["active"], laptop.holds_login) == ("production", True)
    end(laptop.connect("dev"))
    assert (laptop.profiles["active"], laptop.holds_login) == ("cloud", False)


@pytest.mark.parametrize("second", ["production", "dev"])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_overlapping_connects_leave_the_open_one_working_and_then_restore(laptop, second, order):
    (_, ending), (name, staying) = [(each, laptop.connect(each)) for each in ("production", second)][::order]
    end(ending)
    profiles = laptop.profiles
    assert (profiles["active"], profiles["profiles"][name]["PREFECT_API_URL"]) == (name, staying.url)
    assert [each for each, it in profiles["profiles"].items() if LOGIN in it.values()] == [name]
    end(staying)
    assert (laptop.profiles["active"], laptop.holds_login) == ("cloud", False)


def test_a_profile_that_was_chosen_meanwhile_stays_active(laptop):
    connected, path = laptop.connect(), laptop.home / "profiles.toml"
    path.write_text(path.read_text().replace('active = "production"', 'active = "other"'))
    end(connected)
    assert laptop.profiles == {"active": "other", "profiles": AFTERWARDS}


@pytest.mark.parametrize("left", [None, 'active = "production"\n[profiles.production]\n'], ids=["no file", "active"])
def test_with_no_profile_to_go_back_to_the_server_s_is_not_left_active(laptop, left):
    path = laptop.home / "profiles.toml"
    path.write_text(left) if left else path.unlink()
    end(laptop.connect())
    assert (laptop.profiles.get("active") != "production", laptop.holds_login) == (True, False)


def test_a_namesake_in_another_account_does_not_take_over_an_open_profile(laptop):
    connected = laptop.connect()
    laptop.facts = {"login_arn": "another account's"}
    assert "a server in another account or region" in laptop.start().communicate(timeout=60)[1]
    assert laptop.profiles["profiles"]["production"]["PREFECT_API_URL"] == connected.url
    end(connected)


def test_a_session_that_ends_is_opened_again(laptop):
    connected = laptop.connect()
    child(connected, "StartSession").kill()
    wait_for("a new session", lambda: laptop.calls.count("StartSession") == 2 and answers(connected.url), seconds=30)
    end(connected)


@pytest.mark.parametrize(
    ("service", "refusal"), [("DRAINING", None), (None, None), ("ACTIVE", "ClusterNotFoundException")]
)
def test_no_task_is_started_once_a_destroy_has_taken_the_api(laptop, service, refusal):
    connected = laptop.connect()
    laptop.service, laptop.refusal = service, refusal
    child(connected, "StartSession").kill()
    assert "production has no active API service" in connected.communicate(timeout=30)[1]
    assert (connected.returncode, laptop.profiles["active"], laptop.holds_login) == (1, "cloud", False)
    assert "production has no active API service" in laptop.start().communicate(timeout=30)[1]
    assert laptop.calls.count("RunTask") == 1


def test_a_command_outlives_the_server_since_it_may_be_the_destroy(laptop):
    running = laptop.start("production", "sh", "-c", "echo begun; read line; exit 7")
    assert running.stdout.readline() == "begun\n"
    laptop.service = "DRAINING"
    child(running, "StartSession").kill()
    assert any("no active API service" in line for line in running.stderr)
    running.communicate("\n", timeout=30)
    assert (running.returncode, laptop.calls.count("RunTask")) == (7, 1)


def test_a_role_that_cannot_see_the_service_connects_but_does_not_reopen(laptop):
    laptop.refusal = "AccessDeniedException"
    connected = laptop.connect()
    child(connected, "StartSession").kill()
    assert any("DescribeServices" in line for line in connected.stderr)
    assert laptop.calls.count("RunTask") == 1
    end(connected)


@pytest.mark.parametrize("certificate", [None, "its own"])
def test_a_server_with_its_own_authority_is_reached_only_through_the_tunnel(laptop, tmp_path, certificate):
    pair = make_ssl_devcert(str(tmp_path / "server"), host="localhost")
    url = f"https://localhost:{laptop.serve(lambda _: Response('true'), ssl_context=pair)}/api"
    laptop.facts, laptop.environment["SSL_CERT_FILE"] = {"api_url": url, "certificate": certificate}, pair[0]
    printed, _ = laptop.start("production", "printenv", "PREFECT_API_URL").communicate(timeout=60)
    assert printed.startswith("http://127.0.0.1:" if certificate else url)


def test_a_session_that_hangs_after_aws_has_closed_it_is_replaced(laptop):
    connected = laptop.connect()
    (hung := child(connected, "StartSession")).send_signal(signal.SIGUSR1)
    wait_for("a new session", lambda: laptop.calls.count("StartSession") == 2 and answers(connected.url), seconds=60)
    assert not hung.is_running()
    end(connected)


def test_credentials_of_aws_login_are_read(laptop):
    """Without boto3's `crt` extra, the SDK stops at the profile, before it looks for the session."""
    (config := laptop.home / "config").write_text("[default]\nlogin_session = arn:aws:iam::111122223333:user/me\n")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        del laptop.environment[name]
    laptop.environment["AWS_CONFIG_FILE"] = str(config)
    said = laptop.start().communicate(timeout=60)[1]
    assert ("aws login" in said, "crt" in said, "Traceback" in said) == (True, False, False), said
