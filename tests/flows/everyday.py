"""Real flows whose outcome would change if Prefect persisted more or less than they ask. The script prints each."""

import asyncio
import json
import os
import threading
from datetime import timedelta
from pathlib import Path

from prefect import flow, get_client, task
from prefect.cache_policies import INPUTS
from prefect.runtime import flow_run
from prefect.task_runners import ProcessPoolTaskRunner
from prefect.transactions import transaction


def note(step):
    """In a file, since Prefect would hash a list that a task closes over, and other processes write too."""
    with Path(os.environ["LEDGER"]).open("a", encoding="utf-8") as ledger:
        ledger.write(f"{step}\n")


def steps():
    return Path(os.environ["LEDGER"]).read_text(encoding="utf-8").split()


@task
def count():
    return steps().count("row")


@task
def insert():
    note("row")


@task
def dbt(command):
    note(command)


@task(persist_result=True)
def kept():
    note("kept")
    return 41


@flow
def count_insert_count():
    before = count()
    insert()
    insert()
    return before, count(), steps().count("row")


@flow
def test_run_test():
    for command in ("test", "run", "test"):
        dbt(command)


@flow
def child():
    note("child")
    return steps().count("child")


@flow(retries=1)
def subflow_on_retry():
    seen = child()
    assert flow_run.run_count > 1
    return seen


@flow
def unpicklable():
    return task(lambda: threading.Lock(), name="lock")()


@flow(persist_result=True)
def flow_level_persistence():
    return count_insert_count.fn()


@flow(retries=1)
def own_retries():
    @task(retries=2)
    def flaky():
        note("flaky")
        assert steps().count("flaky") % 3 == 0

    dbt("run")
    kept()
    flaky()
    assert flow_run.run_count > 1


@flow
def cache_policy():
    cached = dbt.with_options(cache_policy=INPUTS, cache_expiration=timedelta(hours=1))
    for command in ("once", "twice", "once"):
        cached(command)


@flow
def keyed_transaction():
    for _ in range(2):
        with transaction(key="load") as load:
            if not load.is_committed():
                insert()
                load.stage(1)


@flow
async def asynchronous():
    @task
    async def step():
        note("step")

    await step()
    await step()


@flow(task_runner=ProcessPoolTaskRunner(max_workers=1))
def in_another_process():
    return [each.submit().result() for each in (count, insert, count, kept, kept)]


@flow
def fails_once():
    dbt("run")
    rows = kept()
    assert flow_run.run_count > 1, "The warehouse is down."
    note(rows + 1)


@flow(persist_result=True)
def answer():
    return 42


def outcome(each):
    Path(os.environ["LEDGER"]).write_text("", encoding="utf-8")
    state = asyncio.run(each(return_state=True)) if each.isasync else each(return_state=True)
    stored = get_client(sync_client=True).read_flow_run(state.state_details.flow_run_id).state.data
    return {"state": state.name, "returned": state.data.result, "persisted": stored is not None, "steps": steps()}


if __name__ == "__main__":
    flows = [count_insert_count, test_run_test, subflow_on_retry, unpicklable, flow_level_persistence, own_retries]
    flows += [cache_policy, keyed_transaction, asynchronous, in_another_process]
    print(json.dumps({each.fn.__name__: outcome(each) for each in flows}, default=lambda value: type(value).__name__))
