"""Security groups."""

from collections.abc import Iterable
from ipaddress import IPv4Network

from constructs import Construct

from cdktf_prefect_ecs.arguments import checked
from cdktf_prefect_ecs.aws.task_network import ANYWHERE, TaskNetwork, tcp_port
from cdktf_prefect_ecs.contract.names import shorten
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.spec.names import require_group_name
from cdktf_prefect_ecs.spec.text import is_unresolved, require_form
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import Dependency, Resource
from cdktf_prefect_ecs.terraform.values import replaced

_PRIVATE_RANGES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")


@checked
class SecurityGroup(Component):
    """A security group that lets nothing in. It lets HTTPS out to the VPC endpoints, to S3 and, where there is a NAT,
    to the internet.

    Args:
        name: What the group's name starts with.
        network: The network whose VPC it is in.
        after: What Terraform must create before the group, and destroy after it.
    """

    id: str
    """The group's id."""
    resource: Resource
    """The `aws_security_group`."""

    def __init__(
        self, scope: Construct, id: str, *, name: str, network: TaskNetwork, after: Iterable[Dependency] = ()
    ) -> None:
        super().__init__(scope, id)
        self._network, self._name = network, name
        self._rules: set[str] = set()
        self._connections: set[tuple[str, int]] = set()
        self._open: list[tuple[int, dict[str, str]]] = []
        self.resource = Resource(
            self,
            "group",
            "aws_security_group",
            {
                "name_prefix": f"{shorten(require_group_name(name), 100)}-",
                "description": "Outbound only",
                "vpc_id": network.vpc_id,
                "tags": {"Name": name},
            },
            after=after,
        )
        self.id = self.resource["id"]
        if destination := network.way_to_endpoints():
            self._allow("endpoints", 443, **destination)
        self.allow_to_gateway("s3")
        if network.has_internet:
            self.allow_outbound(443)

    def allow_outbound(self, port: int, cidr: str = ANYWHERE) -> None:
        """Open a TCP port to the address range `cidr`."""
        require_whole_number("An outbound port", port, minimum=1, maximum=65_535)
        if cidr == self._network.cidr and is_unresolved(cidr):
            self._allow("vpc", port, cidr_ipv4=cidr)
            return
        try:
            block = str(IPv4Network(cidr))
        except ValueError as error:
            raise ConfigurationError(f"{cidr!r} is not an IPv4 range ({error}). Write it like '10.1.0.0/16'.") from None
        label = "anywhere" if block == ANYWHERE else block.replace(".", "-").replace("/", "-")
        self._allow(label, port, cidr_ipv4=block)

    def allow_to_gateway(self, service: str) -> None:
        """Open HTTPS to the gateway endpoint of `s3` or `dynamodb`."""
        if destination := self._network.way_to_gateway(service):
            self._allow(service, 443, **destination)

    def connect_to(self, name: str, *, group_id: str, port: int) -> None:
        """Open the way to another group, such as a database's, at both ends. `name` is part of the rules' ids.

        Terraform would remove the far rule if that group lists its own rules inline.
        """
        require_form("The name of a connection", name, r"[a-z0-9][a-z0-9-]{0,39}", "warehouse")
        require_form("A security group's id", group_id, r"sg-[0-9a-f]+", "sg-0123456789abcdef0")
        require_whole_number("An outbound port", port, minimum=1, maximum=65_535)
        if f"to-{name}-{port}" in self._rules:
            raise ConfigurationError(f"This group has a rule named {name!r} for port {port}. Use another name.")
        if (group_id, port) in self._connections:
            # EC2 would refuse the far rule as a duplicate.
            return
        self._connections.add((group_id, port))
        self._allow(name, port, referenced_security_group_id=group_id)
        far_end = {"security_group_id": group_id, "referenced_security_group_id": self.id, **tcp_port(port)}
        Resource(
            self, f"into-{name}-{port}", "aws_vpc_security_group_ingress_rule", {**far_end, "description": self._name}
        )

    def _allow_privately(self, port: int) -> None:
        """A private server may be behind a peering or a transit gateway, outside the VPC's own range."""
        if (port, {"cidr_ipv4": ANYWHERE}) in self._open:
            return
        for block in _PRIVATE_RANGES:
            self.allow_outbound(port, block)
        # A VPC may have a public range. It may also have exactly one of the above, and EC2 refuses a rule twice.
        if is_unresolved(own := self._network.cidr):
            self._allow("vpc", port, cidr_ipv4=replaced(own, "192.168.0.0/16", "192.168.0.0/17"))
        elif not any(IPv4Network(own).subnet_of(IPv4Network(block)) for block in _PRIVATE_RANGES):
            self.allow_outbound(port, own)

    def _allow_to_balancer(self, group_id: str) -> None:
        """The balancer's own group decides the ports, so a change of listener cuts off no running flow."""
        if "to-prefect" not in self._rules:
            self._rules.add("to-prefect")
            ports = {**tcp_port(1), "to_port": 65_535}
            arguments = {"security_group_id": self.id, "referenced_security_group_id": group_id, **ports}
            Resource(
                self, "to-prefect", "aws_vpc_security_group_egress_rule", {**arguments, "description": "to-prefect"}
            )

    def _allow(self, label: str, port: int, **destination: str) -> None:
        id = f"to-{label}-{port}"
        # EC2 refuses a second rule for the same port and destination.
        if id not in self._rules and (port, destination) not in self._open:
            self._rules.add(id)
            self._open.append((port, destination))
            arguments = {"security_group_id": self.id, "description": id, **tcp_port(port), **destination}
            Resource(self, id, "aws_vpc_security_group_egress_rule", arguments)


def closed_group(scope: Component, *, name: str, network: TaskNetwork) -> Resource:
    """A group with no rule in either direction, for something that only answers."""
    arguments = {"description": name, "vpc_id": network.vpc_id, "tags": {"Name": name}}
    return Resource(scope, "group", "aws_security_group", {"name_prefix": f"{require_group_name(name)}-", **arguments})
