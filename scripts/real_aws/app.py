"""The smallest stack, with the TRIAL_PARTS that were asked for.

All its names come from TRIAL_NAME, so that it can take over nothing that exists.
"""

import json
import os

from cdktf import App, TerraformStack

from cdktf_prefect_ecs import (
    AwsProvider,
    Ec2,
    Network,
    Pool,
    PrefectApi,
    PrefectEcs,
    PrefectServer,
    Registry,
    Secret,
    TaskSize,
)
from cdktf_prefect_ecs.contract.cloud import cloud_account_url
from scripts.real_aws.cost import HOST_TYPE
from scripts.real_aws.trial import server_of

if __name__ == "__main__":
    name, parts = os.environ["TRIAL_NAME"], os.environ["TRIAL_PARTS"].split()
    app = App()
    stack = TerraformStack(app, name)
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"], allowed_account_ids=[os.environ["TRIAL_ACCOUNT"]])
    registries = [Registry.docker_hub(Secret.from_variable("docker_hub"))]
    network = Network.for_trial(stack, "network", name=name)
    if "server" in parts:
        # The full shape, so that Valkey is tried too. Its tasks are small enough for a new account's quota.
        size = TaskSize(cpu=512, memory_mib=2048)
        prefect = PrefectServer(
            stack, "prefect", network=network, registries=registries, task=size, name=server_of(name)
        ).api
    else:
        url, auth = os.environ["PREFECT_API_URL"], Secret.from_variable("prefect_auth")
        prefect = PrefectApi(url=url, api_key=auth) if cloud_account_url(url) else PrefectApi(url=url, auth_string=auth)
    pools = [Pool(name, concurrency_limit=1)]
    if "ec2" in parts:
        pools.append(Pool(f"{name}-ec2", capacity=Ec2(HOST_TYPE, max_instances=1, eni_trunking="role")))
    platform = PrefectEcs(stack, "etl", prefect=prefect, registries=registries, network=network, pools=pools, name=name)
    # `doctor` requires a confirmed subscriber, and a queue in the same account needs nobody to confirm it.
    queue, topic = "${aws_sqs_queue.alarms.arn}", platform.topics.urgent_arn
    stack.add_override("resource.aws_sqs_queue.alarms", {"name": f"{name}-alarms", "sqs_managed_sse_enabled": True})
    from_topic = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue,
        "Condition": {"ArnEquals": {"aws:SourceArn": topic}},
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [from_topic]})
    stack.add_override(
        "resource.aws_sqs_queue_policy.alarms", {"queue_url": "${aws_sqs_queue.alarms.url}", "policy": policy}
    )
    stack.add_override(
        "resource.aws_sns_topic_subscription.alarms", {"topic_arn": topic, "protocol": "sqs", "endpoint": queue}
    )
    app.synth()
