"""The production stack, with its delays shortened."""

import os
from dataclasses import replace

from cdktf import App

from cdktf_prefect_ecs import Timings
from stacks.production import ProductionStack
from stacks.settings import Settings

ALERT_EMAIL = "on-call@example.com"
TIMINGS = Timings(
    worker_poll_seconds=2,
    worker_prefetch_seconds=1,
    task_stop_seconds=5,
    instance_warmup_seconds=10,
    drain_seconds=5,
    observer_delay_seconds=6,
    retry_delay_seconds=18,
    iam_propagation_seconds=0,
)

if __name__ == "__main__":
    app = App()
    own_server = Settings(region=os.environ["AWS_REGION"], prefect_api_url=None)
    settings = own_server if "OWN_SERVER" in os.environ else Settings.from_environment(os.environ)
    ProductionStack(app, "production", replace(settings, alert_email=ALERT_EMAIL), timings=TIMINGS)
    app.synth()
