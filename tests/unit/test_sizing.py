from ipaddress import IPv4Network
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdktf_prefect_ecs import ConfigurationError, Ec2, InstanceType, Pool, TaskSize
from cdktf_prefect_ecs.sizing.addresses import plan_subnets, require_room
from cdktf_prefect_ecs.sizing.instances import instance_type_named, tasks_per_instance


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


@given(
    st.integers(1, 64), st.integers(512, 262_144), st.integers(1, 15), st.integers(128, 16_384), st.integers(6, 65_536)
)
def test_tasks_per_instance_agrees_with_placing_them_one_by_one(vcpus, memory, interfaces, task_cpu, task_memory):
    instance = InstanceType(name="any", vcpus=vcpus, memory_mib=memory, network_interfaces=interfaces)
    free, placed = (vcpus * 1024, memory * 9 // 10 - 256, interfaces - 1), 0
    while min(free := (free[0] - task_cpu, free[1] - task_memory, free[2] - 1)) >= 0:
        placed += 1
    assert tasks_per_instance(TaskSize(cpu=task_cpu, memory_mib=task_memory), instance) == placed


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
