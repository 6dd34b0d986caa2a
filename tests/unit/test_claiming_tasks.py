import json
import uuid
from datetime import UTC, datetime

import pytest

from cdktf_prefect_ecs.clients.claims import claiming_tasks
from simulation.actors.client import Client

RUN, CREATED = uuid.uuid4(), datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("own", ["[1]", "5", "null", '"text"', "no json", "{}", '{"task": null}', '{"task": ["a"]}'])
def test_flow_s_own_input_with_a_key_like_a_claim_s_is_passed_over(own):
    values = {"claim-number": own, "claim-1-0": json.dumps({"task": "arn", "runs_before": 0})}
    common = {"flow_run_id": str(RUN), "created": CREATED.isoformat()}
    client = Client(lambda *_: (200, [common | {"key": key, "value": value} for key, value in values.items()]))
    assert claiming_tasks(client, RUN) == {"arn": CREATED}
