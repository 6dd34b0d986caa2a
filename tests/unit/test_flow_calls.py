"""What is sent for each call of a flow's process. tests/synth/test_outages.py has the real client and engine."""

import json
import random
from itertools import cycle

import pytest

from cdktf_prefect_ecs.flow_task.outages import NO_REPLY, NOT_CONNECTED, Call, FlowRunCalls, Reply

RUN, RENEWAL = "/flow_runs/run", "/v2/concurrency_limits/leases/%s/renew"


def with_lease(lease):
    return Reply(200, json.dumps({"state": {"state_details": {"deployment_concurrency_lease_id": lease}}}).encode())


def play(calls, call, *replies):
    """The status that the flow gets, the calls that were sent, and the waits."""
    steps, left = calls.steps(*calls.begin(call)), [Reply(each) if isinstance(each, int) else each for each in replies]
    sent, waits, reply = [], [], None
    try:
        while True:
            step = steps.send(reply)
            (sent if isinstance(step, Call) else waits).append(step)
            reply = left.pop(0) if isinstance(step, Call) else None
    except StopIteration as end:
        assert left == []
        return end.value.status, sent, waits


@pytest.fixture
def calls():
    made = FlowRunCalls("run", 3600)
    play(made, Call("GET", RUN), with_lease("own"))
    return made


def test_flow_hears_of_a_recovery_within_half_a_minute(calls):
    status, _, waits = play(calls, Call("GET", "/hello"), *[NOT_CONNECTED, 503] * 10, 200)
    assert (status, len(waits), 20 < max(waits) <= 30) == (200, 20, True)


def test_outage_is_not_waited_out_past_the_deadline():
    assert play(FlowRunCalls("run", -1), Call("GET", "/hello"), 503)[0] == 503


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        ([500] * 5 + [200] * 5, 500),
        ([502] * 5 + [200] * 5, 502),
        ([500] * 5 + [200, 500, 201], 201),
        ([NO_REPLY] * 4 + [500, 201], 201),
        ([422], 422),
    ],
)
def test_error_is_the_flows_own_if_it_lasts_while_the_server_can_read_its_run(calls, replies, status):
    assert play(calls, Call("POST", "/artifacts/", b"{}"), *replies)[0] == status


def status_behind_a_load_balancer(calls, statuses):
    steps, reply = calls.steps(*calls.begin(Call("POST", "/flow_runs/subflow/set_state", b"{}"))), None
    try:
        for _ in range(1000):
            reply = Reply(next(statuses)) if isinstance(steps.send(reply), Call) else None
    except StopIteration as end:
        return end.value.status
    pytest.fail("The call never ended.")


@pytest.mark.parametrize("error", [500, 502])
@pytest.mark.parametrize(("broken", "healthy"), [(1, 1), (1, 2), (2, 1), (3, 3), (4, 6), (7, 1)])
def test_broken_replicas_that_take_their_turn_fail_no_call(calls, error, broken, healthy):
    statuses = cycle([error] * broken + [200] * healthy)
    assert {status_behind_a_load_balancer(calls, statuses) for _ in range(20)} == {200}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_errors_at_random_are_seldom_left_to_the_ten_tries_of_prefects_client(calls, share):
    chance = random.Random(1)
    statuses = iter(lambda: 500 if chance.random() < share else 200, None)
    assert sum(status_behind_a_load_balancer(calls, statuses) == 500 for _ in range(2000)) < 10


def test_call_whose_replies_are_lost_is_repeated_whatever_becomes_of_other_calls(calls):
    call = Call("POST", "/flow_runs/subflow/set_state", b"{}")
    assert play(calls, call, *[NO_REPLY] * 20, 201)[:2] == (201, [call] * 21)


@pytest.mark.parametrize("given", [None, "the user's"])
def test_repeats_of_a_runs_creation_share_one_key_and_other_creations_do_not(calls, given):
    create = Call("POST", "/deployments/1/create_flow_run", json.dumps({"idempotency_key": given}).encode())
    sent = [each for _ in range(2) for each in play(calls, create, NO_REPLY, 201)[1] if each.body]
    keys = [json.loads(each.body)["idempotency_key"] for each in sent]
    assert keys == [given] * 4 if given else keys[0] == keys[1] != keys[2] == keys[3]


@pytest.mark.parametrize(("lease", "seconds", "status"), [("own", 3900, 204), ("of-a-with-block", 300, 410)])
def test_only_the_deployments_lease_is_lengthened_and_forgiven(calls, lease, seconds, status):
    renew = Call("POST", RENEWAL % lease, b'{"lease_duration": 300}')
    got, sent, _ = play(calls, renew, 410, *([with_lease("own")] if lease == "own" else []))
    assert (got, json.loads(sent[0].body)["lease_duration"]) == (status, seconds)


def test_lease_that_the_controller_gave_the_run_is_kept_up(calls):
    _, sent, _ = play(calls, Call("POST", RENEWAL % "own", b"{}"), 410, with_lease("new"), 204)
    assert sent[-1] == sent[0]._replace(path=RENEWAL % "new")
