"""What EC2 says of the hosts' instances."""

import re

from sandbox.aws.backend import AwsError
from sandbox.aws.hosts import Host, Hosts

_STATE_CODES = {"running": 16, "shutting-down": 32, "terminated": 48}


class Instances:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts

    def answer(self, sent: dict[str, str]) -> str | None:
        """The reply to a call that names instances, or None to pass it on."""
        if sent["Action"] == "DescribeInstances" and (hosts := self._named(sent)) is not None:
            items = "".join(f"<item><instancesSet><item>{_state(host)}</item></instancesSet></item>" for host in hosts)
            return f"<DescribeInstancesResponse><reservationSet>{items}</reservationSet></DescribeInstancesResponse>"
        if sent["Action"] == "DescribeInstanceStatus" and (hosts := self._named(sent)) is not None:
            shown = [host for host in hosts if host.power == "running" or sent.get("IncludeAllInstances") == "true"]
            items = "".join(f"<item>{_state(host)}{_checks(host)}</item>" for host in shown)
            statuses = f"<instanceStatusSet>{items}</instanceStatusSet>"
            return f"<DescribeInstanceStatusResponse>{statuses}</DescribeInstanceStatusResponse>"
        return None

    def _named(self, sent: dict[str, str]) -> list[Host] | None:
        """An unknown id is an error in InstanceIds, and not in a filter."""
        known = {host.instance_id: host for host in self._hosts.all}
        ids = [value for key, value in sent.items() if re.fullmatch(r"InstanceId\.\d+", key)]
        if unknown := [id for id in ids if id not in known]:
            raise AwsError("InvalidInstanceID.NotFound", f"The instance ID '{unknown[0]}' does not exist")
        if sent.get("Filter.1.Name") == "instance-id":
            ids = [value for key, value in sent.items() if key.startswith("Filter.1.Value.")]
        return [known[id] for id in ids if id in known] if ids else None


def _state(host: Host) -> str:
    state = f"<code>{_STATE_CODES[host.power]}</code><name>{host.power}</name>"
    return f"<instanceId>{host.instance_id}</instanceId><instanceState>{state}</instanceState>"


def _checks(host: Host) -> str:
    system = "ok" if host.power == "running" else "not-applicable"
    instance = "impaired" if system == "ok" and host.condition == "dead" else system
    return (
        f"<systemStatus><status>{system}</status></systemStatus>"
        f"<instanceStatus><status>{instance}</status></instanceStatus>"
    )
