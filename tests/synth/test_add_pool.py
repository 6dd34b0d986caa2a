import json

import pytest
from cdktf import App
from constructs import Construct

from cdktf_prefect_ecs import ConfigurationError, Ec2, FargateSpot, Pool, PrefectApi, PrefectEcs, Retries, WorkQueue
from tests.synth import stacks

POOLS = [
    Pool("once", retries=Retries(limit=0)),
    Pool("spot", capacity=FargateSpot(), retries=Retries(limit=2), queues=[WorkQueue("urgent", priority=1)]),
    Pool("hosts", capacity=Ec2("m7i.xlarge"), retries=Retries(limit=7), image="quay.io/team/flows:1", adopt=True),
]


def all_listed(app):
    stacks.platform(stacks.new_stack(app), pools=POOLS)


@pytest.mark.parametrize("listed", [0, 1, 2])
def test_added_pools_give_the_same_configuration_as_listed_ones(synthesized, listed):
    def build(app):
        platform = stacks.platform(stacks.new_stack(app), pools=POOLS[:listed])
        for pool in POOLS[listed:]:
            assert platform.add_pool(pool) is platform.pools[pool.name]

    assert json.loads(synthesized(build).text) == json.loads(synthesized(all_listed).text)


def test_standby_covers_each_pool_that_retries_and_the_outputs_name_all(synthesized):
    configuration = synthesized(all_listed)

    def pools_of(automation):
        trigger = configuration.subject(f"etl_retries_{automation}")["automation"]["trigger"]
        return trigger["match_related"]["prefect.resource.name"]

    assert [pools_of(each) for each in ("takeover", "release")] == [["hosts", "spot"]] * 2
    outputs = configuration.json["output"]
    assert outputs["data_etl_work_pools"]["value"] == ["once", "spot", "hosts"]
    assert "--pool once " in outputs["data_etl_next_step"]["value"]


def test_teams_construct_brings_a_pool_and_grants_it_access(synthesized):
    class Reports(Construct):
        def __init__(self, scope, id, *, platform):
            super().__init__(scope, id)
            platform.add_pool(Pool("reports")).task_role.allow(["s3:GetObject"], ["arn:aws:s3:::reports/*"])

    def build(app):
        stack = stacks.new_stack(app)
        platform = PrefectEcs(stack, "etl", prefect=PrefectApi(url=stacks.URL), registries=[stacks.DOCKER_HUB])
        Reports(stack, "reports", platform=platform)

    (statement,) = synthesized(build).statements("etl_pool-reports_task-role")
    assert statement["Resource"] == ["arn:aws:s3:::reports/*"]


@pytest.mark.parametrize(
    ("pool", "message"),
    [(Pool("Standard"), "Pool 'standard' is declared 2 times"), ("reports", r"add_pool pool is text. Pass a Pool")],
)
def test_refused_pool_leaves_the_others_as_they_were(stack, pool, message):
    platform = stacks.platform(stack)
    with pytest.raises(ConfigurationError, match=message):
        platform.add_pool(pool)
    assert list(platform.pools) == ["standard"]


def test_synth_is_refused_while_there_is_no_pool(tmp_path):
    app = App(outdir=str(tmp_path))
    stacks.platform(stacks.new_stack(app), pools=[])
    with pytest.raises(RuntimeError, match=r"data/etl.*has no pool.*add_pool"):
        app.synth()
