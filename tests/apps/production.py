"""The production stack, with the edits that a test names in the EDITS variable.

NAME_SUFFIX is added to the names of its objects in Prefect, so that it can share a server with another stack.
With NOTIFY, it tells the URL in TF_VAR_webhook of failed runs and urgent alarms.
"""

import json
import os
from dataclasses import replace

from cdktf import App

from cdktf_prefect_ecs import Automation, Notification, PrefectAutomation, PrefectLimit, Secret, TagLimit
from sandbox.app import ALERT_EMAIL, TIMINGS
from stacks.production import CIDR, POOLS, ProductionStack
from stacks.settings import Settings

AWKWARD_TEXT = 'Costs ${file("/etc/hostname")}, %{ if x }, $${y}, {{ flow.name }}, "é\\n" and $'
SUFFIX = os.environ.get("NAME_SUFFIX", "")


def edited(pool, capacity=None, retries=None, task=None, runtime=None, **fields):
    parts = {
        "capacity": replace(pool.capacity, **(capacity or {})),
        "retries": replace(pool.retries, **(retries or {})),
        "task": replace(pool.task, **(task or {})),
        "runtime": replace(pool.runtime, **(runtime or {})),
    }
    return replace(pool, name=pool.name + SUFFIX, description=AWKWARD_TEXT, **parts, **fields)


if __name__ == "__main__":
    edits = json.loads(os.environ.get("EDITS", "{}"))
    pools = [edited(pool, **edits.get(pool.name, {})) for pool in POOLS if pool.name not in edits.get("remove", [])]
    app = App()
    settings = Settings.from_environment({**os.environ, "ALERT_EMAIL": ALERT_EMAIL})
    ops = Notification("ops", webhook=Secret.from_variable("webhook"), urgent_alarms=True)
    told = [ops] if "NOTIFY" in os.environ else []
    stack = ProductionStack(
        app,
        os.environ["STACK"],
        settings,
        pools=pools,
        notifications=told,
        cidr=edits.get("cidr", CIDR),
        timings=TIMINGS,
    )
    for each in told:
        stack.platform.notify_on_failure(each.name)
    controller = stack.platform.controller
    PrefectLimit(stack, "warehouse", controller=controller, limit=TagLimit(f"warehouse{SUFFIX}", limit=4))
    automation = Automation(
        "Note ${crashes}" + SUFFIX,
        trigger={"type": "event", "expect": ["prefect.flow-run.Crashed"], "match": {}},
        actions=[{"type": "do-nothing"}],
    )
    PrefectAutomation(stack, "crashes", controller=controller, automation=automation)
    app.synth()
