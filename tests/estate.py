"""What a team has in its account before it deploys."""

import json
import uuid

from stacks.examples.existing_vpc import Estate


def create_estate(sandbox, *, prefix=24):
    ec2, iam, name = sandbox.aws("ec2"), sandbox.aws("iam"), uuid.uuid4().hex[:8]
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.9.{index}.0/{prefix}", AvailabilityZone=f"eu-west-1{zone}")
        for index, zone in enumerate("ab")
    ]
    warehouse, disk = (ec2.create_security_group(GroupName=name + use, Description=use, VpcId=vpc) for use in "ab")
    anything = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]})
    trust = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    return Estate(
        vpc_id=vpc,
        subnet_ids=[each["Subnet"]["SubnetId"] for each in subnets],
        boundary_arn=iam.create_policy(PolicyName=name, PolicyDocument=anything)["Policy"]["Arn"],
        reports_role_arn=role["Role"]["Arn"],
        warehouse_group_id=warehouse["GroupId"],
        file_system_id="fs-0123456789abcdef0",
        file_system_group_id=disk["GroupId"],
    )
