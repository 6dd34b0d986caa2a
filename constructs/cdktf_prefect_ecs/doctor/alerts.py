"""Checks that someone is told of the urgent alarms."""

from collections.abc import Iterator

from cdktf_prefect_ecs.diagnosis.receivers import urgent_receivers
from cdktf_prefect_ecs.doctor.installation import Installation
from cdktf_prefect_ecs.doctor.results import Finding, Result, ok
from cdktf_prefect_ecs.doctor.rules import Rule


def receivers(installation: Installation) -> Iterator[Result]:
    server, owners = installation.server, []
    for each in urgent_receivers(installation.access, installation.name, server.name if server else None):
        owners.append(each.owner)
        if not each.is_heard:
            yield Finding(Rule.ALERTS_NO_RECEIVER, each.fault, each.fix)
    if owners:
        yield ok(f"The urgent alarms of {' and '.join(owners)} have a receiver.")
