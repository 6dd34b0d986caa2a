from fractions import Fraction
from ipaddress import IPv4Network
from itertools import combinations, combinations_with_replacement

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdktf_prefect_ecs import ConfigurationError, Ec2, InstanceType, Pool, TaskSize
from cdktf_prefect_ecs.sizing.addresses import plan_subnets, require_room
from cdktf_prefect_ecs.sizing.instances import instance_type_named, tasks_per_instance
from cdktf_prefect_ecs.sizing.limits import Demand, fair_shares, host_limit


@pytest.mark.parametrize(
    ("instance", "cpu", "memory", "expected"),
    [
        pytest.param("m6i.large", 256, 4096, 1, id="two halves of nominal memory never fit"),
        pytest.param("m6i.2xlarge", 2048, 7168, 3, id="interfaces run out before CPU"),
        pytest.param("m6i.4xlarge", 8192, 1024, 2, id="CPU runs out first"),
        pytest.param("m6i.large", 1024, 8192, 0, id="nominal memory is not all there"),
    ],
)
def test_tasks_per_instance(instance, cpu, memory, expected):
    assert tasks_per_instance(TaskSize(cpu=cpu, memory_mib=memory), instance_type_named(instance)) == expected


INSTANCES = st.builds(
    InstanceType,
    name=st.uuids().map(str),
    vcpus=st.integers(1, 64),
    memory_mib=st.integers(512, 262_144),
    network_interfaces=st.integers(1, 15),
    gpus=st.integers(0, 8),
    trunked_interfaces=st.integers(1, 120),
)
TASKS = st.builds(
    TaskSize, cpu=st.integers(128, 8192), memory_mib=st.integers(256, 16_384), gpus=st.sampled_from([0, 0, 1, 2])
)


def pack(task, hosts, trunking):
    """Place tasks one by one until no host takes another."""
    placed = 0
    for host in hosts:
        interfaces = host.trunked_interfaces if trunking else host.network_interfaces - 1
        free = [host.vcpus * 1024, host.memory_mib * 9 // 10 - 256, host.gpus, interfaces]
        while (
            min(
                free := [
                    have - need for have, need in zip(free, (task.cpu, task.memory_mib, task.gpus, 1), strict=True)
                ]
            )
            >= 0
        ):
            placed += 1
    return placed


@given(TASKS, st.lists(INSTANCES, min_size=1, max_size=3), st.integers(1, 3), st.booleans())
def test_limit_is_what_the_worst_fleet_holds(task, types, count, trunking):
    worst = min(pack(task, fleet, trunking) for fleet in combinations_with_replacement(types, count))
    capacity = Ec2(types, max_instances=count, eni_trunking=trunking)
    if worst:
        assert Pool("a", capacity=capacity, task=task).limit == worst
    with pytest.raises(ConfigurationError, match="Lower the limit" if worst else "wait for ever"):
        Pool("a", capacity=capacity, task=task, concurrency_limit=worst + 1)


@pytest.mark.parametrize(
    ("capacity", "task", "limit"),
    [
        (Ec2("m6i.2xlarge", max_instances=1, eni_trunking=True), TaskSize(cpu=128, memory_mib=256), 40),
        (Ec2("g5.12xlarge", max_instances=1), TaskSize(cpu=1024, memory_mib=2048, gpus=1), 4),
        (Ec2(["m6i.4xlarge", "c6i.4xlarge"], max_instances=1), TaskSize(cpu=1024, memory_mib=8192), 3),
    ],
)
def test_limits_of_real_types(capacity, task, limit):
    assert Pool("a", capacity=capacity, task=task).limit == limit


CLAIMS = st.builds(Demand, tasks=st.integers(1, 200), cost=st.fractions(Fraction(1, 8), 16, max_denominator=8))


@given(st.integers(-5, 2000), st.dictionaries(st.sampled_from("abcd"), CLAIMS, min_size=1))
def test_shares_fit_the_supply_and_waste_less_than_a_task_each(supply, claims):
    shares = fair_shares(Fraction(supply), claims)
    used = sum(shares[pool] * claim.cost for pool, claim in claims.items())
    assert used <= max(supply, 0)
    assert all(0 <= shares[pool] <= claim.tasks for pool, claim in claims.items())
    if any(shares[pool] < claim.tasks for pool, claim in claims.items()):
        assert supply - used < sum(claim.cost for claim in claims.values())


@pytest.mark.parametrize(("supply", "shares"), [(10, [5, 5]), (20, [10, 10]), (35, [25, 10]), (99, [40, 10])])
def test_room_for_large_tasks_comes_only_from_what_others_leave(supply, shares):
    demands = {"mixed": Demand(10, Fraction(1), spare_tasks=30), "plain": Demand(10, Fraction(1))}
    assert list(fair_shares(Fraction(supply), demands).values()) == shares


@given(st.integers(0, 100), st.integers(1, 100), st.booleans())
def test_limit_leaves_a_task_waiting_whenever_a_host_could_be_launched(slots, launchable, launches_fail):
    assert (
        slots < host_limit(slots=slots, launchable_slots=launchable, launches_fail=launches_fail) <= slots + launchable
    )


def test_limit_and_architecture_follow_the_instances():
    pool = Pool("arm", capacity=Ec2("m7g.xlarge", max_instances=5), task=TaskSize(cpu=2048, memory_mib=4096))
    assert (pool.limit, pool.architecture) == (10, "arm64")


@given(st.integers(16, 24), st.integers(0, 2**24 - 1))
def test_subnets_are_disjoint_and_a_third_zone_moves_none(prefix, offset):
    cidr = str(IPv4Network((10 * 2**24 + offset, prefix), strict=False))
    two, three = plan_subnets(cidr, 2), plan_subnets(cidr, 3)
    subnets = [*three.private, *three.public]
    assert len(subnets) == 6
    assert all(subnet.subnet_of(three.vpc) for subnet in subnets)
    assert not any(one.overlaps(other) for one, other in combinations(subnets, 2))
    assert (three.private[:2], three.public[:2]) == (two.private, two.public)


def test_subnets_hold_all_but_five_addresses_each():
    plan = plan_subnets("10.0.0.0/24", 2)
    require_room(plan, {"a": 100, "b": 18})
    with pytest.raises(ConfigurationError, match=r"have 118 addresses, but 119 are needed.*a: 100, b: 19"):
        require_room(plan, {"a": 100, "b": 19})
