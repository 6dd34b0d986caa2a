"""The Lambda's entry point."""

import json
import os
import time
from typing import Any, Protocol

import boto3
from botocore.exceptions import ClientError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from cdktf_prefect_ecs.errors import OperationError


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def handle(event: dict[str, Any], context: Context) -> dict[str, Any]:
    # Importing Prefect can outlast the 10 seconds that Lambda gives to start-up, which it would then repeat.
    from cdktf_prefect_ecs.controller.lifecycle import Lifecycle, parse_request

    lifecycle = Lifecycle(
        boto3.Session(),
        deployment=os.environ["DEPLOYMENT"],
        owner=os.environ["OWNER"],
        deadline=time.time() + context.get_remaining_time_in_millis() / 1000,
    )
    if event.get("sweep"):
        result: dict[str, Any] = lifecycle.sweep()
    else:
        request = parse_request(event)
        # Terraform adds `tf` only to invocations that it also updates and deletes.
        action = event.get("tf", {}).get("action", "create")
        step = {"create": lifecycle.create, "update": lifecycle.update, "delete": lifecycle.delete}[action]
        while_denied = Retrying(
            retry=retry_if_exception(_is_access_denied),
            stop=stop_after_delay(int(os.environ["IAM_PROPAGATION_SECONDS"])),
            wait=wait_fixed(5),
            reraise=True,
        )
        try:
            result = {"subject": request.subject.name, "action": action, "outcome": while_denied(step, request)}
        except OperationError as error:
            # Terraform prints the stack trace after the message, so keep it to this one frame.
            raise OperationError(str(error)) from None
    print(json.dumps(result))
    return result


def _is_access_denied(error: BaseException) -> bool:
    return isinstance(error, ClientError) and error.response["Error"]["Code"].startswith("AccessDenied")
