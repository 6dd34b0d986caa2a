"""Checks of a `PrefectServer` that the installation uses."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cdktf_prefect_ecs.contract.server import CERTIFICATE_ALARM_DAYS, server_cluster
from cdktf_prefect_ecs.diagnosis.server_health import read_targets
from cdktf_prefect_ecs.doctor.installation import Installation
from cdktf_prefect_ecs.doctor.results import Finding, Result, ok
from cdktf_prefect_ecs.doctor.rules import Rule
from cdktf_prefect_ecs.failures.classify import classify_message


def health(installation: Installation) -> Iterator[Result]:
    if (server := installation.server) is None:
        return
    cluster = server_cluster(server.name)
    why = f"`prefect-ecs diagnose --cluster {cluster}` says why its tasks stop."
    healthy, faults = read_targets(installation.aws, server.target_group_arn)
    for fault in faults:
        yield Finding(Rule.SERVER_TARGET_UNHEALTHY, fault, classify_message(fault).fix)
    if healthy < server.replicas:
        rule = Rule.SERVER_FEWER_REPLICAS if healthy else Rule.SERVER_DOWN
        yield Finding(rule, f"{healthy} of the {server.replicas} API replicas of {server.name} are healthy.", why)
    found = installation.aws.ecs.describe_services(cluster=cluster, services=server.services)["services"]
    running = {service["serviceName"] for service in found if service["runningCount"]}
    for name in (name for name in server.services if name not in running):
        yield Finding(Rule.SERVER_SERVICE_STOPPED, f"The service {name} has no running task.", why)
    yield ok(f"Every API replica of {server.name} is healthy, and its services run.")


def encryption(installation: Installation) -> Iterator[Result]:
    if (server := installation.server) is None:
        return
    aws = installation.aws
    (group,) = aws.elb.describe_target_groups(TargetGroupArns=[server.target_group_arn])["TargetGroups"]
    listing = aws.elb.get_paginator("describe_listeners")
    pages = (page for arn in group["LoadBalancerArns"] for page in listing.paginate(LoadBalancerArn=arn))
    for listener in (each for page in pages for each in page["Listeners"]):
        forwards = any(action["Type"] == "forward" for action in listener["DefaultActions"])
        if listener["Protocol"] == "HTTP" and forwards:
            yield Finding(
                Rule.SERVER_PLAIN_LISTENER,
                f"{server.name} still answers in plain HTTP on port {listener['Port']}.",
                "Once the flows and clients that use that address are gone, run: "
                f"aws elbv2 delete-listener --listener-arn {listener['ListenerArn']}",
            )
        for certificate in listener.get("Certificates", []):
            expiry = aws.acm.describe_certificate(CertificateArn=certificate["CertificateArn"])["Certificate"][
                "NotAfter"
            ]
            if expiry - datetime.now(UTC) < timedelta(days=CERTIFICATE_ALARM_DAYS):
                own = f"Read the log /aws/lambda/{server_cluster(server.name)}, where its renewal fails each day."
                yield Finding(
                    Rule.SERVER_CERTIFICATE_EXPIRING,
                    f"The certificate of {server.name} ends on {expiry:%Y-%m-%d}. After that, no flow reaches Prefect.",
                    own if server.certificate else "Renew it in ACM.",
                )
    yield ok(f"{server.name} answers only in HTTPS, and its certificate is not about to expire.")
