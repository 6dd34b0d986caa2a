"""A private network for tasks."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from constructs import Construct

from cdktf_prefect_ecs.aws.account import Account
from cdktf_prefect_ecs.aws.endpoints import GATEWAY_SERVICES, endpoints_for
from cdktf_prefect_ecs.aws.logs import DEFAULT_RETENTION_DAYS, LogGroup
from cdktf_prefect_ecs.aws.role import Role
from cdktf_prefect_ecs.errors import ConfigurationError
from cdktf_prefect_ecs.sizing.addresses import plan_subnets, require_room
from cdktf_prefect_ecs.sizing.numbers import require_whole_number
from cdktf_prefect_ecs.spec.names import require_unique
from cdktf_prefect_ecs.terraform.component import Component
from cdktf_prefect_ecs.terraform.resource import DataSource, Resource

Nat = Literal["per_zone", "single", "none"]

ANYWHERE = "0.0.0.0/0"
# Old zones that Fargate or the VPC endpoints leave out.
_UNUSABLE_ZONE_IDS = ("apne1-az3", "use1-az3", "usw1-az2")


class Network(Component):
    """A VPC with a private subnet in each zone, and endpoints for the services that its roles use.

    Args:
        cidr: From /16 to /24. Each zone gets a quarter.
        zones: 2 or 3, or the zones' names.
        nat: `per_zone` survives the loss of a zone, `single` costs less, and `none` leaves no way to the
            internet, so Prefect must be private and every image cached.
        name: For AWS resources. Without one, it comes from the construct's path.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        cidr: str = "10.0.0.0/16",
        zones: int | Sequence[str] = 3,
        nat: Nat = "per_zone",
        name: str | None = None,
        log_retention_days: int = DEFAULT_RETENTION_DAYS,
    ) -> None:
        super().__init__(scope, id)
        if nat not in get_args(Nat):
            raise ConfigurationError(f"Network nat is {nat!r}. Use 'per_zone', 'single' or 'none'.")
        self.name = self.resolve_name(name)
        self.has_internet = nat != "none"
        self._zones = self._choose_zones(zones)
        self._plan = plan_subnets(cidr, len(self._zones))
        self._demand: dict[str, int] = {}
        self.cidr = str(self._plan.vpc)
        self.endpoints: dict[str, Resource] = {}
        self.egress_addresses: list[str] = []

        # An endpoint's private DNS needs both attributes.
        dns = {"enable_dns_support": True, "enable_dns_hostnames": True}
        self.vpc = Resource(self, "vpc", "aws_vpc", {"cidr_block": self.cidr, **dns, "tags": {"Name": self.name}})
        self.vpc_id = self.vpc["id"]
        # Declaring the default group removes its rules.
        self._in_vpc("default-group", "aws_default_security_group")

        self.route_tables = [self._in_vpc(f"private-{i}-routes", "aws_route_table") for i in range(len(self._zones))]
        self.subnets = [
            self._subnet(f"private-{i}", str(block), self._zones[i], self.route_tables[i])
            for i, block in enumerate(self._plan.private)
        ]
        self.subnet_ids = [subnet["id"] for subnet in self.subnets]
        if self.has_internet:
            self._add_nat(gateways=len(self._zones) if nat == "per_zone" else 1)
        self._endpoint_group: Resource | None = None
        self.add_endpoint("s3")
        self._add_flow_logs(log_retention_days)

    def route_to(self, actions: Sequence[str]) -> None:
        """Make sure that the private subnets reach the services behind these IAM actions."""
        for action in actions:
            services = endpoints_for(action)
            if services is None and not self.has_internet:
                raise ConfigurationError(
                    f"Network {self.name!r} has no NAT, and the endpoint behind {action!r} is not known. Call "
                    "network.add_endpoint(SERVICE) and grant with called_directly=False, or add a NAT."
                )
            for service in services or ():
                self.add_endpoint(service)

    def add_endpoint(self, service: str) -> Resource:
        """Add the endpoint for a service such as `ecr.api`, unless it is there already."""
        if service in self.endpoints:
            return self.endpoints[service]
        kind: dict[str, Any]
        if service in GATEWAY_SERVICES:
            kind = {"vpc_endpoint_type": "Gateway", "route_table_ids": [table["id"] for table in self.route_tables]}
        else:
            self.reserve_addresses("endpoints", len(self.subnets))
            kind = {
                "vpc_endpoint_type": "Interface",
                "private_dns_enabled": True,
                "subnet_ids": self.subnet_ids,
                "security_group_ids": [self.endpoint_group_id],
            }
        self.endpoints[service] = self._in_vpc(
            f"endpoint-{service.replace('.', '-')}",
            "aws_vpc_endpoint",
            service_name=f"com.amazonaws.{Account.of(self).region}.{service}",
            **kind,
        )
        return self.endpoints[service]

    def reserve_addresses(self, user: str, count: int) -> None:
        """Count addresses that `user` takes at full load, and refuse once the subnets cannot hold the sum."""
        self._demand[user] = self._demand.get(user, 0) + count
        require_room(self._plan, self._demand)

    @property
    def endpoint_group_id(self) -> str:
        """The security group of the interface endpoints."""
        if self._endpoint_group is None:
            self._endpoint_group = self._in_vpc(
                "endpoints", "aws_security_group", name_prefix=f"{self.name}-endpoints-", description="VPC endpoints"
            )
            Resource(
                self,
                "endpoints-https",
                "aws_vpc_security_group_ingress_rule",
                {
                    "security_group_id": self._endpoint_group["id"],
                    # Private DNS sends the whole VPC here, so a narrower rule would cut off neighbours.
                    "description": "HTTPS from the VPC",
                    "cidr_ipv4": self.cidr,
                    **tcp_port(443),
                },
            )
        return self._endpoint_group["id"]

    def _choose_zones(self, zones: int | Sequence[str]) -> list[str]:
        if isinstance(zones, Sequence) and not isinstance(zones, str):
            require_whole_number("The number of Network zones", len(zones), minimum=2, maximum=3)
            require_unique("Network zone", zones)
            return list(zones)
        require_whole_number("Network zones", zones, minimum=2, maximum=3)
        count = int(zones)
        enough = {
            "condition": f"${{length(self.names) >= {count}}}",
            "error_message": f"This region has fewer than {count} zones that run Fargate. Pass zones=2 to Network.",
        }
        # No filter on state: a zone that is impaired today must not cost us its subnet.
        found = DataSource(
            self,
            "zones",
            "aws_availability_zones",
            {
                "exclude_zone_ids": list(_UNUSABLE_ZONE_IDS),
                "filter": [{"name": "opt-in-status", "values": ["opt-in-not-required"]}],
            },
        )
        found.add_override("lifecycle.postcondition", [enough])
        return [found[f"names[{index}]"] for index in range(count)]

    def _in_vpc(self, id: str, type: str, **arguments: Any) -> Resource:
        return Resource(self, id, type, {"vpc_id": self.vpc_id, "tags": {"Name": f"{self.name}-{id}"}, **arguments})

    def _subnet(self, id: str, block: str, zone: str, routes: Resource) -> Resource:
        subnet = self._in_vpc(id, "aws_subnet", cidr_block=block, availability_zone=zone, map_public_ip_on_launch=False)
        association = {"subnet_id": subnet["id"], "route_table_id": routes["id"]}
        Resource(self, f"{id}-association", "aws_route_table_association", association)
        return subnet

    def _add_nat(self, *, gateways: int) -> None:
        internet = self._in_vpc("internet", "aws_internet_gateway")
        public_routes = self._in_vpc("public-routes", "aws_route_table")
        way_out = self._default_route("public", public_routes, gateway_id=internet["id"])
        nats = []
        for i in range(gateways):
            subnet = self._subnet(f"public-{i}", str(self._plan.public[i]), self._zones[i], public_routes)
            tags = {"Name": f"{self.name}-nat-{i}"}
            address = Resource(self, f"egress-{i}", "aws_eip", {"domain": "vpc", "tags": tags}, after=[internet])
            arguments = {"allocation_id": address["id"], "subnet_id": subnet["id"], "tags": tags}
            nats.append(Resource(self, f"nat-{i}", "aws_nat_gateway", arguments, after=[way_out]))
            self.egress_addresses.append(address["public_ip"])
        for i, table in enumerate(self.route_tables):
            self._default_route(f"private-{i}", table, nat_gateway_id=nats[i % gateways]["id"])

    def _default_route(self, id: str, table: Resource, **target: str) -> Resource:
        arguments = {"route_table_id": table["id"], "destination_cidr_block": ANYWHERE, **target}
        return Resource(self, f"{id}-default-route", "aws_route", arguments)

    def _add_flow_logs(self, retention_days: int) -> None:
        logs = LogGroup(self, "traffic", name=f"/prefect-ecs/{self.name}/vpc-traffic", retention_days=retention_days)
        role = Role(
            self,
            "traffic-role",
            name=f"{self.name}-vpc-traffic",
            service="vpc-flow-logs.amazonaws.com",
            source_arn=Account.of(self).arn("ec2", "vpc-flow-log/*"),
        )
        logs.grant_write(role)
        role.allow(["logs:DescribeLogStreams"], [f"{logs.arn}:*"])
        # AWS cannot scope this action.
        role.allow(["logs:DescribeLogGroups"], ["*"])
        Resource(
            self,
            "flow-log",
            "aws_flow_log",
            {
                "vpc_id": self.vpc_id,
                "traffic_type": "ALL",
                "log_destination_type": "cloud-watch-logs",
                "log_destination": logs.arn,
                "iam_role_arn": role.arn,
            },
            after=[role],
        )


def tcp_port(port: int) -> dict[str, Any]:
    return {"ip_protocol": "tcp", "from_port": port, "to_port": port}
