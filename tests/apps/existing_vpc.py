"""The existing-VPC example, on what a test has made and named in the ESTATE variable."""

import json
import os

from cdktf import App

from cdktf_prefect_ecs import PrefectApi, Secret
from sandbox.app import TIMINGS
from stacks.examples.existing_vpc import Estate, ExistingVpcStack

if __name__ == "__main__":
    app, estate = App(), Estate(**json.loads(os.environ["ESTATE"]))
    prefect = PrefectApi(url=os.environ["PREFECT_API_URL"], auth_string=Secret.from_variable("prefect_auth"))
    ExistingVpcStack(
        app, "production", region=os.environ["AWS_REGION"], prefect=prefect, estate=estate, timings=TIMINGS
    )
    app.synth()
