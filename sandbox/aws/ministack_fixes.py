"""Makes MiniStack answer as AWS does, where the difference would show as a false diff or stop a deploy."""

import base64
import io
import json
import platform
import re
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape
from zipfile import ZipFile

from sandbox.aws.backend import REGION, Json

_AMI_PARAMETERS = "/aws/service/ecs/optimized-ami/amazon-linux-2023/"
_CAN_LOAD_LAMBDA_WHEELS = (platform.system(), platform.machine()) == ("Linux", "x86_64")


class MiniStackFixes:
    def __init__(self) -> None:
        self._forgotten: dict[str, str] = {}
        """For each id, the XML of settings that MiniStack accepted and did not keep."""
        self._template_options: dict[str, str] = {}
        self._log_keys: dict[str, str] = {}

    def answer(self, action: str, body: bytes) -> Json | None:
        if action == "GetParameter" and (name := json.loads(body)["Name"]).startswith(_AMI_PARAMETERS):
            found = {"Name": name, "ARN": f"arn:aws:ssm:{REGION}::parameter{name}", "Type": "String", "Version": 1}
            return {"Parameter": {**found, "Value": "ami-0ec5ec5ec5ec5ec50"}}
        if action == "AssociateKmsKey":
            self._log_keys[json.loads(body)["logGroupName"]] = json.loads(body)["kmsKeyId"]
            return {}
        if action == "CreateLogGroup":
            self._log_keys.pop(json.loads(body)["logGroupName"], None)
        return None

    def request(self, path: str, body: bytes) -> bytes:
        if body.startswith(b"Action=AuthorizeSecurityGroup"):
            # MiniStack drops a rule's prefix list, but keeps any text as its range.
            return body.replace(b"PrefixListIds.1.PrefixListId", b"IpRanges.1.CidrIp").replace(
                b"PrefixListIds.1.", b"IpRanges.1."
            )
        if body.startswith(b"Action=RevokeSecurityGroupEgress") and b"IpProtocol=-1" in body:
            # AWS ignores the ports of a rule for all protocols. MiniStack compares them, and so keeps the default rule.
            return re.sub(rb"&IpPermissions\.1\.(From|To)Port=0", b"", body)
        if not _CAN_LOAD_LAMBDA_WHEELS and body and re.fullmatch(r"/[\d-]+/layers/[^/]+/versions", path):
            # MiniStack runs functions on this machine's Python, which then finds the sandbox's own Prefect.
            ZipFile(empty := io.BytesIO(), "w").close()
            content = {"ZipFile": base64.b64encode(empty.getvalue()).decode()}
            return json.dumps(json.loads(body) | {"Content": content}).encode()
        return body

    def reply(self, request: bytes, reply: bytes) -> bytes:
        if self._log_keys and reply.startswith(b'{"logGroups"'):
            return json.dumps(self._with_keys(json.loads(reply))).encode()
        if not request.startswith(b"Action="):
            return reply
        sent, text = dict(parse_qsl(request.decode())), reply.decode()
        if keep := _FORGOTTEN.get(sent["Action"]):
            self._forgotten[re.findall(r"\b(?:fl|vpce|lt)-[0-9a-f]+", text)[0]] = keep(sent)
        if sent["Action"] == "CreateLaunchTemplate":
            self._template_options[re.findall(r"\blt-[0-9a-f]+", text)[0]] = _name_options(sent)
        if sent["Action"] == "PutMetricAlarm":
            self._forgotten[sent["AlarmName"]] = _alarm(sent)
        text = re.sub(r"<cidrIpv4>(pl-\w+)</cidrIpv4>", r"<prefixListId>\1</prefixListId>", text)
        text = re.sub(
            r"<(flowLogId|vpcEndpointId|AlarmName)>([^<]+)</\1>",
            lambda id: id[0] + self._forgotten.get(id[2], ""),
            text,
        )
        if sent["Action"] == "DescribeLaunchTemplateVersions":
            kept = self._forgotten.get(sent.get("LaunchTemplateId", ""), "")
            text = re.sub(r"<groupSet><item>([^<]+)</item>", rf"{kept}<groupSet><groupId>\1</groupId>", text)
            options = self._template_options.get(sent.get("LaunchTemplateId", ""), "")
            text = text.replace("<launchTemplateData>", f"<launchTemplateData>{options}")
        return text.encode()

    def _with_keys(self, listed: Json) -> Json:
        for group in listed["logGroups"]:
            if key := self._log_keys.get(group["logGroupName"]):
                group["kmsKeyId"] = key
        return listed


def _element(name: str, value: str | None) -> str:
    return "" if value is None else f"<{name}>{escape(value)}</{name}>"


def _flow_log(sent: dict[str, str]) -> str:
    keys = [name for name in sent if re.fullmatch(r"TagSpecification\.1\.Tag\.\d+\.Key", name)]
    tags = [_element("key", sent[key]) + _element("value", sent[key.replace("Key", "Value")]) for key in keys]
    return (
        _element("deliverLogsPermissionArn", sent.get("DeliverLogsPermissionArn"))
        + _element("maxAggregationInterval", sent.get("MaxAggregationInterval"))
        + f"<tagSet>{''.join(f'<item>{tag}</item>' for tag in tags)}</tagSet>"
    )


def _endpoint(sent: dict[str, str]) -> str:
    groups = [_element("groupId", value) for name, value in sent.items() if name.startswith("SecurityGroupId.")]
    items = "".join(f"<item>{group}</item>" for group in groups)
    return _element("privateDnsEnabled", sent.get("PrivateDnsEnabled")) + f"<groupSet>{items}</groupSet>"


def _launch_template(sent: dict[str, str]) -> str:
    return _element("deleteOnTermination", sent.get("LaunchTemplateData.NetworkInterface.1.DeleteOnTermination"))


def _name_options(sent: dict[str, str]) -> str:
    start = "LaunchTemplateData.PrivateDnsNameOptions."
    given = {key.removeprefix(start): value for key, value in sent.items() if key.startswith(start)}
    options = "".join(_element(name[0].lower() + name[1:], value) for name, value in given.items())
    return options and f"<privateDnsNameOptions>{options}</privateDnsNameOptions>"


def _members(name: str, sent: dict[str, str]) -> str:
    members = (_element("member", value) for key, value in sent.items() if key.startswith(f"{name}.member."))
    return f"<{name}>{''.join(members)}</{name}>"


def _alarm(sent: dict[str, str]) -> str:
    plain = ("ActionsEnabled", "AlarmDescription", "Period", "Statistic", "TreatMissingData")
    places = [key.removesuffix("Name") for key in sent if re.fullmatch(r"Dimensions\.member\.\d+\.Name", key)]
    dimensions = ("".join(_element(part, sent[place + part]) for part in ("Name", "Value")) for place in places)
    return (
        "".join(_element(name, sent.get(name)) for name in plain)
        + "".join(_members(name, sent) for name in ("AlarmActions", "OKActions"))
        + f"<Dimensions>{''.join(f'<member>{each}</member>' for each in dimensions)}</Dimensions>"
    )


_FORGOTTEN = {"CreateFlowLogs": _flow_log, "CreateVpcEndpoint": _endpoint, "CreateLaunchTemplate": _launch_template}
