"""Turns Terraform's debug log into the permissions that its calls to AWS needed."""

import json
import re
from urllib.parse import unquote, urlsplit

from sandbox.aws.backend import ACCOUNT, REGION, arn
from tests import service_reference
from tests.iam import Attempt

# Any other service's prefix is its name in lower case and without spaces, as for RDS, ElastiCache, ACM and Route 53.
_PREFIXES = {
    "CloudWatch Logs": "logs",
    "Elastic Load Balancing v2": "elasticloadbalancing",
    "EventBridge": "events",
    "S3 Control": "s3",
}
_ACTIONS = {
    "lambda:Invoke": "lambda:InvokeFunction",
    "s3:DeleteBucketEncryption": "s3:PutEncryptionConfiguration",
    "s3:DeleteBucketLifecycle": "s3:PutLifecycleConfiguration",
    "s3:DeletePublicAccessBlock": "s3:PutBucketPublicAccessBlock",
    "s3:GetBucketAccelerateConfiguration": "s3:GetAccelerateConfiguration",
    "s3:GetBucketCors": "s3:GetBucketCORS",
    "s3:GetBucketEncryption": "s3:GetEncryptionConfiguration",
    "s3:GetBucketLifecycleConfiguration": "s3:GetLifecycleConfiguration",
    "s3:GetBucketReplication": "s3:GetReplicationConfiguration",
    "s3:GetObjectLockConfiguration": "s3:GetBucketObjectLockConfiguration",
    "s3:GetPublicAccessBlock": "s3:GetBucketPublicAccessBlock",
    "s3:HeadBucket": "s3:ListBucket",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "s3:PutBucketEncryption": "s3:PutEncryptionConfiguration",
    "s3:PutBucketLifecycleConfiguration": "s3:PutLifecycleConfiguration",
    "s3:PutPublicAccessBlock": "s3:PutBucketPublicAccessBlock",
    "s3:HeadObject": "s3:GetObject",
    "s3:ListObjectsV2": "s3:ListBucket",
}
# In a new account, each of these makes a service-linked role with the caller's permissions.
_LINKED_SERVICES = {
    "autoscaling:CreateAutoScalingGroup": "autoscaling.amazonaws.com",
    "ecr:CreatePullThroughCacheRule": "pullthroughcache.ecr.amazonaws.com",
    "ecr:CreateRepositoryCreationTemplate": "ecr.amazonaws.com",
    "ecs:CreateCluster": "ecs.amazonaws.com",
    "elasticache:CreateCacheSubnetGroup": "elasticache.amazonaws.com",
    "elasticache:CreateReplicationGroup": "elasticache.amazonaws.com",
    "elasticloadbalancing:CreateLoadBalancer": "elasticloadbalancing.amazonaws.com",
    "rds:CreateDBInstance": "rds.amazonaws.com",
    "rds:CreateDBSubnetGroup": "rds.amazonaws.com",
    "rds:RestoreDBInstanceFromDBSnapshot": "rds.amazonaws.com",
}
# Anyone may ask who they are.
_ALWAYS_ALLOWED = {"sts:GetCallerIdentity"}


def logging_to(path):
    return {"TF_LOG": "json", "TF_LOG_PATH": str(path)}


def attempts(role, log, state):
    """Requests name resources in many ways, so each is tried on every resource of the state that it could be for."""
    arns = _arns(state)
    for action, entry in _requests(log):
        context = {"aws:RequestedRegion": REGION}
        if action == "dynamodb:GetItem":
            context["dynamodb:LeadingKeys"] = [json.loads(entry["http.request.body"])["Key"]["key"]["S"]]
        if service := _LINKED_SERVICES.get(action):
            linked = f"arn:aws:iam::{ACCOUNT}:role/aws-service-role/{service}/AWSServiceRole"
            yield Attempt(role, "iam:CreateServiceLinkedRole", linked, {"iam:AWSServiceName": service})
        if action.startswith("s3:"):
            # S3 Control's path ends in the bucket's ARN.
            path = unquote(urlsplit(entry["http.url"]).path).rpartition("arn:aws:s3:::")[2]
            resources = [f"arn:aws:s3:::{path.strip('/')}"]
        elif shapes := service_reference.arn_patterns(action):
            resources = [each for each in arns if any(re.fullmatch(shape, each) for shape in shapes)]
        else:
            resources = ["*"]
        assert resources, f"The state has nothing that {action} applies to"
        yield from (Attempt(role, action, resource, context) for resource in resources)


def _requests(log):
    with log.open(encoding="utf-8") as lines:
        for entry in filter(None, map(_request_in, lines)):
            # Newer versions log `Service/Method`, and older ones the two apart.
            service, _, method = entry["rpc.method"].rpartition("/")
            service = service or entry["rpc.service"]
            action = f"{_PREFIXES.get(service, service.replace(' ', '').lower())}:{method}"
            if action not in _ALWAYS_ALLOWED:
                yield _ACTIONS.get(action, action), entry


def _request_in(line):
    if '"@message":"HTTP Request Sent"' in line:
        return json.loads(line)
    # Terraform breaks a long entry, such as one with a zip in it, into pieces that it logs as text.
    found = re.search(r'\\"rpc\.method\\":\\"([\w ]+/\w+)\\"', line)
    return found and {"rpc.method": found[1]}


def _arns(state):
    attributes = [each["attributes"] for resource in state["resources"] for each in resource["instances"]]
    found = {each[name] for each in attributes for name in ("arn", "dashboard_arn", "layer_arn") if each.get(name)}
    found |= {arn("ec2", f"natgateway/{each['id']}") for each in attributes if each.get("id", "").startswith("nat-")}
    found |= {arn("elasticache", f"cluster:{id}") for each in attributes for id in each.get("member_clusters", ())}
    # A record has no ARN. Its calls are on its zone, and on a change whose id the state does not keep.
    for zone in {each["zone_id"] for each in attributes if "fqdn" in each}:
        found |= {f"arn:aws:route53:::hostedzone/{zone}", "arn:aws:route53:::change/C1"}
    # A public parameter has no account, which the evaluator cannot parse.
    return sorted(each.replace("::parameter/", f":{ACCOUNT}:parameter/") for each in found)
