"""What AWS puts into an account by itself: service-linked roles, its own AMIs, and what it offers there."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from sandbox.aws.backend import ACCOUNT, REGION, AwsError, Backend, Json, last_part
from sandbox.aws.faults import Faults, FaultsByInstallation

_ROLES = {
    "elasticache": "AWSServiceRoleForElastiCache",
    "elasticloadbalancing": "AWSServiceRoleForElasticLoadBalancing",
    "rds": "AWSServiceRoleForRDS",
}
_ZONES = "".join(f"<AvailabilityZone><Name>{REGION}{each}</Name></AvailabilityZone>" for each in "abc")
_SETTINGS = {
    "GetEbsDefaultKmsKeyId": "<kmsKeyId>alias/aws/ebs</kmsKeyId>",
    "DescribeVpcBlockPublicAccessOptions": "<vpcBlockPublicAccessOptions><internetGatewayBlockMode>off"
    "</internetGatewayBlockMode></vpcBlockPublicAccessOptions>",
    "DescribeOrderableDBInstanceOptions": "<DescribeOrderableDBInstanceOptionsResult><OrderableDBInstanceOptions>"
    "<OrderableDBInstanceOption><EngineVersion>17.5</EngineVersion><StorageType>gp3</StorageType>"
    f"<AvailabilityZones>{_ZONES}</AvailabilityZones></OrderableDBInstanceOption></OrderableDBInstanceOptions>"
    "</DescribeOrderableDBInstanceOptionsResult>",
}


class Account:
    def __init__(self, backend: Backend, faults: FaultsByInstallation) -> None:
        self._backend, self._faults = backend, faults
        self._created_at: dict[str, float] = {}

    def create_cluster(self, request: Json) -> None:
        self._created_at.setdefault(request.get("clusterName", "default"), time.time())
        self._link_role("ecs", "AWSServiceRoleForECS")

    def put_cluster_capacity_providers(self, request: Json) -> None:
        name = last_part(request["cluster"])
        if time.time() < self._created_at.get(name, 0) + self._faults.of(name).service_role_seconds:
            raise AwsError(
                "InvalidParameterException",
                "Unable to assume the service linked role. Please verify that the ECS service linked role exists.",
            )

    def delete_log_group(self, request: Json) -> Json | None:
        name, logs = request["logGroupName"], self._backend.client("logs")
        found = re.fullmatch(r"/aws/ecs/containerinsights/(.+)/performance", name)
        if not (found and self._faults.of(found[1]).insights_write_late):
            return None
        logs.delete_log_group(logGroupName=name)
        logs.create_log_group(logGroupName=name)
        logs.put_retention_policy(logGroupName=name, retentionInDays=1)
        return {}

    def get_account_plan_state(self, _: Json) -> Json:
        return {"accountId": ACCOUNT, "accountPlanType": "PAID", "accountPlanStatus": "ACTIVE"}

    def describe_effective_policy(self, _: Json) -> Json:
        raise AwsError("AWSOrganizationsNotInUseException", "Your account is not a member of an organization.")

    def create_repository_creation_template(self, _: Json) -> None:
        self._link_role("ecr", "AWSServiceRoleForECRTemplate")

    def create_pull_through_cache_rule(self, _: Json) -> None:
        self._link_role("pullthroughcache.ecr", "AWSServiceRoleForECRPullThroughCache")

    def create_service_linked_role(self, sent: dict[str, str]) -> Json:
        """MiniStack names these roles otherwise, and has another error for one that exists."""
        name = _ROLES[service := sent["AWSServiceName"].removesuffix(".amazonaws.com")]
        if not self._link_role(service, name):
            raise AwsError("InvalidInput", f"Service role name {name} has been taken in this account.")
        return {"Role": {"RoleName": name}}

    def answer(self, body: bytes, faults: Faults) -> str | None:
        """The reply to a call of the query APIs, or None to pass it on."""
        sent = dict(parse_qsl(body.decode()))
        if sent["Action"] == "CreateAutoScalingGroup":
            self._link_role("autoscaling", "AWSServiceRoleForAutoScaling")
        if settings := _SETTINGS.get(action := sent["Action"]):
            return f"<{action}Response>{settings}</{action}Response>"
        if sent["Action"] != "DescribeImages" or sent.get("Filter.1.Name") != "image-id":
            return None
        made = datetime.now(UTC) - timedelta(days=faults.ami_age_days)
        image = f"<imageId>{escape(sent['Filter.1.Value.1'])}</imageId><creationDate>{made:%FT%T.000Z}</creationDate>"
        return f"<DescribeImagesResponse><imagesSet><item>{image}</item></imagesSet></DescribeImagesResponse>"

    def _link_role(self, service: str, name: str) -> bool:
        iam = self._backend.client("iam")
        with suppress(iam.exceptions.EntityAlreadyExistsException):
            path = f"/aws-service-role/{service}.amazonaws.com/"
            iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument='{"Statement": []}')
            return True
        return False
