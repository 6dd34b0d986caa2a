import sys

import psutil
import pytest

from sandbox.aws.process import Process
from sandbox.processes import wait_for

RUNNER = """
import subprocess
flow = subprocess.Popen(["sleep", "60"], start_new_session=True)
print(flow.pid, flush=True)
flow.wait()
"""


@pytest.mark.parametrize(("grace_seconds", "exit_code"), [(0, 137), (5, 143)])
def test_process_in_a_session_of_its_own_ends_with_its_container(tmp_path, grace_seconds, exit_code):
    container = Process([sys.executable, "-c", RUNNER], {}, tmp_path)
    flow = psutil.Process(int(wait_for("the flow to start", container.last_lines, interval=0.02)[0]))
    container.stop(grace_seconds)
    assert container.wait() == exit_code

    def has_ended():
        try:
            return flow.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for("the flow to end", has_ended, seconds=10, interval=0.02)
