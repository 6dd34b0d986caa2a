"""The smallest stack. All its names come from TRIAL_NAME, so that it can take over nothing that exists."""

import json
import os

from cdktf import App, TerraformStack

from cdktf_prefect_ecs import AwsProvider, Network, Pool, PrefectApi, PrefectEcs, Registry, Secret
from scripts.real_aws.trial import is_prefect_cloud

if __name__ == "__main__":
    name, url, auth = os.environ["TRIAL_NAME"], os.environ["PREFECT_API_URL"], Secret.from_variable("prefect_auth")
    app = App()
    stack = TerraformStack(app, name)
    AwsProvider(stack, "aws", region=os.environ["AWS_REGION"], allowed_account_ids=[os.environ["TRIAL_ACCOUNT"]])
    platform = PrefectEcs(
        stack,
        "etl",
        prefect=PrefectApi(url=url, api_key=auth) if is_prefect_cloud(url) else PrefectApi(url=url, auth_string=auth),
        registries=[Registry.docker_hub(Secret.from_variable("docker_hub"))],
        network=Network.for_trial(stack, "network", name=name),
        pools=[Pool(name, concurrency_limit=1)],
        name=name,
    )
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
