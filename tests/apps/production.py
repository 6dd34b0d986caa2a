"""The production stack, with the edits that a test names in the EDITS variable."""

import json
import os
from dataclasses import replace

from cdktf import App

from cdktf_prefect_ecs import Automation, PrefectAutomation, PrefectLimit, TagLimit
from sandbox.app import TIMINGS
from stacks.production import CIDR, POOLS, ProductionStack
from stacks.settings import Settings

AWKWARD_TEXT = 'Costs ${file("/etc/hostname")}, %{ if x }, $${y}, {{ flow.name }}, "é\\n" and $'


def edited(pool, capacity=None, retries=None, **fields):
    parts = {
        "capacity": replace(pool.capacity, **(capacity or {})),
        "retries": replace(pool.retries, **(retries or {})),
    }
    return replace(pool, description=AWKWARD_TEXT, **parts, **fields)


if __name__ == "__main__":
    edits = json.loads(os.environ.get("EDITS", "{}"))
    pools = [edited(pool, **edits.get(pool.name, {})) for pool in POOLS if pool.name not in edits.get("remove", [])]
    app = App()
    settings = Settings.from_environment(os.environ)
    stack = ProductionStack(app, "production", settings, pools=pools, cidr=edits.get("cidr", CIDR), timings=TIMINGS)
    controller = stack.platform.controller
    PrefectLimit(stack, "warehouse", controller=controller, limit=TagLimit("warehouse", limit=4))
    automation = Automation(
        "Note ${crashes}",
        trigger={"type": "event", "expect": ["prefect.flow-run.Crashed"], "match": {}},
        actions=[{"type": "do-nothing"}],
    )
    PrefectAutomation(stack, "crashes", controller=controller, automation=automation)
    app.synth()
