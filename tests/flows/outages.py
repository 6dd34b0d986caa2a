"""Real flows that meet an outage of Prefect."""

import os
import time
from pathlib import Path
from uuid import UUID

from prefect import flow, get_client
from prefect.concurrency import _leases
from prefect.deployments import run_deployment
from prefect.runtime import flow_run

# Every three seconds, and not every 225.
_leases._RENEWAL_FRACTION = 0.01

if "LOSES_LEASE" in os.environ:
    # As after a restart: the lease is gone, and its slot is still counted.
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(os.environ["PREFECT__FLOW_RUN_ID"])
        client.release_concurrency_slots_with_lease(run.state.state_details.deployment_concurrency_lease_id)
        limit = f"/v2/concurrency_limits/deployment:{run.deployment_id}"
        client.request("PATCH", limit, json={"active_slots": 1})


def work():
    """It goes on until the file that UNTIL names exists."""
    with Path(os.environ["LEDGER"]).open("a", encoding="utf-8") as ledger:
        ledger.write("work\n")
    while not Path(os.environ["UNTIL"]).exists():
        time.sleep(0.1)


@flow(retries=1)
def plain():
    work()


@flow(retries=1)
def in_a_subflow():
    flow(work)()


@flow
def parent():
    run_deployment(UUID(os.environ["CHILD"]), timeout=0)


@flow(retries=1)
def fails_once():
    if flow_run.run_count == 1:
        raise ValueError("not yet")
