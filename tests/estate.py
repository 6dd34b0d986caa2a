"""What a team has in its account before it deploys."""

import base64
import json
import uuid

from stacks.examples.existing_vpc import Estate


def create_hosts(sandbox, cluster, subnet_ids):
    """Returns their capacity provider, whose name is not the group's."""
    data = {
        "ImageId": "ami-1",
        "InstanceType": "m6i.2xlarge",
        "UserData": base64.b64encode(f"ECS_CLUSTER={cluster}\n".encode()).decode(),
    }
    template = sandbox.aws("ec2").create_launch_template(LaunchTemplateName=cluster, LaunchTemplateData=data)
    scaling = sandbox.aws("autoscaling")
    scaling.create_auto_scaling_group(
        AutoScalingGroupName=f"{cluster}-group",
        MinSize=1,
        MaxSize=2,
        VPCZoneIdentifier=",".join(subnet_ids),
        LaunchTemplate={"LaunchTemplateId": template["LaunchTemplate"]["LaunchTemplateId"], "Version": "1"},
    )
    (group,) = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[f"{cluster}-group"])["AutoScalingGroups"]
    managed = {"status": "ENABLED", "maximumScalingStepSize": 10, "instanceWarmupPeriod": 1}
    settings = {"autoScalingGroupArn": group["AutoScalingGroupARN"], "managedScaling": managed}
    made = sandbox.aws("ecs").create_capacity_provider(name=f"{cluster}-hosts", autoScalingGroupProvider=settings)
    return made["capacityProvider"]["name"]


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
    role, execution = (
        iam.create_role(RoleName=name + use, AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))["Role"]
        for use in ("-reports", "-execution")
    )
    subnet_ids = [each["Subnet"]["SubnetId"] for each in subnets]
    provider = create_hosts(sandbox, f"Team_{name}", subnet_ids)
    sandbox.aws("ecs").create_cluster(clusterName=f"Team_{name}", capacityProviders=["FARGATE", provider])
    sandbox.aws("logs").create_log_group(logGroupName=f"/team/{name}")
    return Estate(
        vpc_id=vpc,
        subnet_ids=subnet_ids,
        cluster_name=f"Team_{name}",
        capacity_provider=provider,
        log_group=f"/team/{name}",
        execution_role_arn=execution["Arn"],
        boundary_arn=iam.create_policy(PolicyName=name, PolicyDocument=anything)["Policy"]["Arn"],
        reports_role_arn=role["Arn"],
        warehouse_group_id=warehouse["GroupId"],
        file_system_id="fs-0123456789abcdef0",
        file_system_group_id=disk["GroupId"],
    )
