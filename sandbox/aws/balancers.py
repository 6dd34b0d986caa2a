"""Application Load Balancers. MiniStack keeps their settings, and each listener is a real proxy."""

import logging
import re
import ssl
from collections import defaultdict

from sandbox.aws.addresses import host_name, new_address
from sandbox.aws.backend import AwsError, Backend, Json
from sandbox.aws.certificates import Certificates
from sandbox.aws.proxy import Proxy
from sandbox.aws.targets import TargetGroup

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 60
_CERTIFICATE, _TARGETS = "Certificates.member.1.CertificateArn", "DefaultActions.member.1.TargetGroupArn"


class Balancers:
    def __init__(self, backend: Backend, certificates: Certificates) -> None:
        self._backend, self._certificates = backend, certificates
        self._addresses: dict[str, str] = defaultdict(new_address)
        self._groups: dict[str, TargetGroup] = {}
        self._listeners: dict[str, dict[str, str]] = {}
        self._proxies: dict[str, Proxy] = {}

    def group(self, arn: str) -> TargetGroup:
        if arn not in self._groups:
            reason = f"The target group with targetGroupArn {arn} does not have an associated load balancer."
            raise AwsError("InvalidParameterException", reason)
        return self._groups[arn]

    def describe_target_health(self, sent: dict[str, str]) -> Json:
        members = group.members if (group := self._groups.get(sent["TargetGroupArn"])) else []
        return {"TargetHealthDescriptions": [member.describe() for member in members]}

    def create_listener(self, sent: dict[str, str]) -> None:
        taken = {(each["LoadBalancerArn"], each["Port"]) for each in list(self._listeners.values())}
        if (sent["LoadBalancerArn"], sent["Port"]) in taken:
            raise AwsError("DuplicateListener", "A listener already exists on this port for this load balancer")
        self.modify_listener(sent)

    def modify_listener(self, sent: dict[str, str]) -> None:
        try:
            if _CERTIFICATE in sent:
                self._certificates.context(sent[_CERTIFICATE])
        except AwsError:
            raise AwsError("CertificateNotFound", f"Certificate '{sent[_CERTIFICATE]}' not found") from None

    def amend(self, sent: dict[str, str], reply: str) -> str:
        """Carry out a call that MiniStack has accepted, and add to its reply."""
        match sent["Action"]:
            case "CreateListener":
                self._open(re.findall(r"<ListenerArn>([^<]+)", reply)[0], sent)
            case "ModifyListener":
                self._change(sent["ListenerArn"], sent)
            case "DeleteListener":
                self._close(sent["ListenerArn"])
            case "DeleteLoadBalancer":
                for arn, listener in list(self._listeners.items()):
                    if listener["LoadBalancerArn"] == sent["LoadBalancerArn"]:
                        self._close(arn)
        described = r"(<LoadBalancerArn>([^<]+)</LoadBalancerArn>(?:(?!<LoadBalancerArn>).)*?<DNSName>)[^<]+"
        return re.sub(described, lambda found: found[1] + host_name(self._addresses[found[2]]), reply, flags=re.S)

    def _open(self, arn: str, listener: dict[str, str]) -> None:
        self._listeners[arn] = listener
        balancer, targets = listener["LoadBalancerArn"], listener[_TARGETS]
        group = self._groups.setdefault(targets, TargetGroup(self._backend, targets, balancer))
        if is_https := listener["Protocol"] == "HTTPS":
            self._certificates.uses[arn] = listener[_CERTIFICATE], balancer

        def tls() -> ssl.SSLContext | None:
            return self._certificates.context(listener[_CERTIFICATE]) if is_https else None

        address, port = self._addresses[balancer], int(listener["Port"])
        try:
            self._proxies[arn] = Proxy(address, port, group.choose, tls, idle_seconds=_IDLE_SECONDS)
        except PermissionError:
            logger.warning("Only root may listen on port %d, so nothing can reach %s.", port, arn)

    def _change(self, arn: str, sent: dict[str, str]) -> None:
        listener = self._listeners[arn]
        is_rerouted = any(sent.get(name, listener[name]) != listener[name] for name in ("Port", "Protocol", _TARGETS))
        listener |= sent
        if is_rerouted:
            self._close(arn)
            self._open(arn, listener)
        elif _CERTIFICATE in sent:
            self._certificates.uses[arn] = sent[_CERTIFICATE], listener["LoadBalancerArn"]

    def _close(self, arn: str) -> None:
        self._listeners.pop(arn, None)
        self._certificates.uses.pop(arn, None)
        if proxy := self._proxies.pop(arn, None):
            proxy.close()
