"""The production stack, with the edits that a test names in the EDITS variable."""

import json
import os
from dataclasses import replace

from cdktf import App

from cdktf_prefect_ecs import Automation, PrefectAutomation, PrefectLimit, TagLimit
from sandbox.app import TIMINGS
from stacks.production import POOLS, ProductionStack
from stacks.settings import Settings

AWKWARD_TEXT = 'Costs ${file("/etc/hostname")}, %{ if x }, $${y}, {{ flow.name }}, "é\\n" and $'

if __name__ == "__main__":
    edits = json.loads(os.environ.get("EDITS", "{}"))
    pools = [
        replace(pool, description=AWKWARD_TEXT, **edits.get(pool.name, {}))
        for pool in POOLS
        if pool.name not in edits.get("remove", [])
    ]
    app = App()
    stack = ProductionStack(app, "production", Settings.from_environment(os.environ), pools=pools, timings=TIMINGS)
    controller = stack.platform.controller
    PrefectLimit(stack, "warehouse", controller=controller, limit=TagLimit("warehouse", limit=4))
    automation = Automation(
        "Note ${crashes}",
        trigger={"type": "event", "expect": ["prefect.flow-run.Crashed"], "match": {}},
        actions=[{"type": "do-nothing"}],
    )
    PrefectAutomation(stack, "crashes", controller=controller, automation=automation)
    app.synth()
