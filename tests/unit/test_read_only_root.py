import signal

import pytest

from sandbox.aws.process import Process
from sandbox.aws.read_only import BUBBLEWRAP_VARIABLE, working_bubblewrap
from sandbox.local import TOOLS
from sandbox.processes import wait_for


@pytest.fixture(autouse=True)
def bubblewrap(monkeypatch):
    if not (program := working_bubblewrap(TOOLS / "image" / "bin")):
        pytest.skip("bubblewrap does not work here.")
    monkeypatch.setenv(BUBBLEWRAP_VARIABLE, program)


@pytest.mark.parametrize(
    ("environment", "volumes", "place", "code"),
    [({}, None, ".", 0), ({}, ["/tmp"], ".", 1), ({}, ["/tmp"], "$HOME", 1), ({"HOME": "/tmp"}, ["/tmp"], "$HOME", 0)],
)
def test_container_writes_only_where_it_has_a_volume(tmp_path, environment, volumes, place, code):
    assert Process(["sh", "-c", f'touch "{place}/file"'], environment, tmp_path, volumes).wait() == code


def test_signal_reaches_the_command(tmp_path):
    script = f"trap 'exit 7' {signal.SIGTERM.value}; echo up; while :; do sleep 0.1; done"
    process = Process(["sh", "-c", script], {}, tmp_path, ["/tmp"])
    wait_for("it to start", process.last_lines, interval=0.05)
    process.stop(10)
    assert process.wait() == 7
