"""MiniStack, with the ECS model allowed to publish events as `aws.ecs`. Runs on the sandbox's own Python."""

from functools import partial

from ministack.app import main
from ministack.services import eventbridge

if __name__ == "__main__":
    eventbridge._put_events = partial(eventbridge._put_events, allow_aws_source=True)
    main()
