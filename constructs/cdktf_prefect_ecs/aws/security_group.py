"""Security groups for things that only call out."""

from collections.abc import Iterable
from ipaddress import IPv4Network

from constructs import Construct

from cdktf_prefect_ecs.aws.network import ANYWHERE, Network, tcp_port
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.spec.names import shorten
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Dependency, Resource


class SecurityGroup(Component):
    """Lets nothing in. Lets HTTPS out to the endpoints, to S3 and, where there is a NAT, to the internet."""

    def __init__(
        self, scope: Construct, id: str, *, name: str, network: Network, after: Iterable[Dependency] = ()
    ) -> None:
        super().__init__(scope, id)
        self._network = network
        self._rules: set[str] = set()
        self.resource = Resource(
            self,
            "group",
            "aws_security_group",
            {
                "name_prefix": f"{shorten(name, 100)}-",
                "description": "Outbound only",
                "vpc_id": network.vpc_id,
                "tags": {"Name": name},
            },
            after=after,
        )
        self.id = self.resource["id"]
        self._allow("endpoints", 443, referenced_security_group_id=network.endpoint_group_id)
        self.allow_to_gateway("s3")
        if network.has_internet:
            self.allow_outbound(443)

    def allow_outbound(self, port: int, cidr: str = ANYWHERE) -> None:
        require_whole_number("An outbound port", port, minimum=1, maximum=65_535)
        try:
            block = str(IPv4Network(cidr))
        except ValueError as error:
            raise ConfigurationError(f"{cidr!r} is not an IPv4 range ({error}). Write it like '10.1.0.0/16'.") from None
        label = "anywhere" if block == ANYWHERE else block.replace(".", "-").replace("/", "-")
        self._allow(label, port, cidr_ipv4=block)

    def allow_to_gateway(self, service: str) -> None:
        # A gateway endpoint keeps the service's public addresses, so the VPC's range does not cover it.
        self._allow(service, 443, prefix_list_id=self._network.add_endpoint(service)["prefix_list_id"])

    def _allow(self, label: str, port: int, **destination: str) -> None:
        id = f"to-{label}-{port}"
        if id not in self._rules:
            self._rules.add(id)
            arguments = {"security_group_id": self.id, "description": id, **tcp_port(port), **destination}
            Resource(self, id, "aws_vpc_security_group_egress_rule", arguments)
