"""Makes MiniStack answer as AWS does, where the difference would show as a false diff."""

import json

from sandbox.aws.backend import REGION, Json

_AMI_PARAMETERS = "/aws/service/ecs/optimized-ami/amazon-linux-2023/"


class Mends:
    def answer(self, action: str, body: bytes) -> Json | None:
        if action == "GetParameter" and (name := json.loads(body)["Name"]).startswith(_AMI_PARAMETERS):
            parameter_arn = f"arn:aws:ssm:{REGION}::parameter{name}"
            ami = {"Name": name, "ARN": parameter_arn, "Type": "String", "Value": "ami-0ec5ec5ec5ec5ec50", "Version": 1}
            return {"Parameter": ami}
        return None

    def request(self, path: str, body: bytes) -> bytes:
        return body

    def reply(self, request: bytes, reply: bytes) -> bytes:
        return reply
