"""Rebuild the price table from AWS's Price List API. It needs credentials that allow `pricing:GetProducts`.

python -m scripts.generate_prices [REGION]
"""

import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import boto3

from cdktf_prefect_ecs.contract import usage
from cdktf_prefect_ecs.pricing.prices import TABLE
from cdktf_prefect_ecs.sizing.regional import DATABASE_FAMILIES

# The API has endpoints in few regions, and each gives the prices of all.
_API_REGION = "us-east-1"
_LINUX_ON_DEMAND = {
    "operatingSystem": "Linux",
    "operation": "RunInstances",
    "preInstalledSw": "NA",
    "tenancy": "Shared",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}
_DATABASE_CLASSES = [f"{family}.{size}" for family in DATABASE_FAMILIES for size in ("micro", "small", "medium")]
_USAGE_TYPES: tuple[tuple[str, dict[str, str], list[str]], ...] = (
    ("AmazonECS", {}, [*usage.FARGATE_VCPU.values(), *usage.FARGATE_MEMORY.values(), usage.FARGATE_DISK]),
    ("AmazonEC2", {"productFamily": "NAT Gateway"}, [usage.NAT_GATEWAY]),
    ("AmazonEC2", {"volumeApiName": "gp3"}, [usage.HOST_DISK]),
    ("AmazonVPC", {}, [usage.PUBLIC_ADDRESS, usage.ENDPOINT]),
    ("AWSELB", {"productFamily": "Load Balancer-Application"}, [usage.LOAD_BALANCER]),
    ("AmazonElastiCache", {"cacheEngine": "Valkey"}, [usage.VALKEY_NODE]),
    (
        "AmazonRDS",
        {"databaseEngine": "PostgreSQL", "deploymentOption": "Single-AZ"},
        [usage.DATABASE_DISK, *(usage.DATABASE_INSTANCE + name for name in _DATABASE_CLASSES)],
    ),
)
# As in USE1-Fargate-GB-Hours and EU-NatGateway-Hours. In us-east-1, older usage types have none.
_REGION_PREFIX = re.compile(r"^[A-Z]{2,4}\d?-")


def table(client: Any, region: str) -> dict[str, Any]:
    found: dict[str, set[float]] = {}
    for service, filters, wanted in _USAGE_TYPES:
        found |= {item: set() for item in wanted}
        for attributes, usd in _products(client, service, region, filters):
            if (item := _REGION_PREFIX.sub("", attributes.get("usagetype", ""))) in wanted:
                found[item].add(usd)
    for attributes, usd in _products(client, "AmazonEC2", region, _LINUX_ON_DEMAND):
        found.setdefault(attributes["instanceType"], set()).add(usd)
    if unclear := {item: sorted(prices) for item, prices in found.items() if len(prices) != 1}:
        raise SystemExit(
            f"AWS gave no price, or several, for these in {region}, so the table stays as it is: {unclear}"
        )
    prices = {item: found[item].pop() for item in sorted(found)}
    today = datetime.now(UTC).date().isoformat()
    return {"region": region, "sources": [{"source": "AWS Price List API, GetProducts", "date": today, "usd": prices}]}


def _products(client: Any, service: str, region: str, filters: dict[str, str]) -> Iterator[tuple[Any, float]]:
    """Each product's attributes, with the on-demand price of its first tier."""
    terms = [
        {"Type": "TERM_MATCH", "Field": field, "Value": value}
        for field, value in {"regionCode": region, "locationType": "AWS Region", **filters}.items()
    ]
    for page in client.get_paginator("get_products").paginate(ServiceCode=service, Filters=terms):
        for offer in map(json.loads, page["PriceList"]):
            for term in offer["terms"].get("OnDemand", {}).values():
                for dimension in term["priceDimensions"].values():
                    usd = float(dimension["pricePerUnit"].get("USD", 0))
                    # What cannot be bought on demand is listed at 0.
                    if usd and dimension.get("beginRange", "0") == "0":
                        yield offer["product"]["attributes"], usd


def main() -> None:
    region = sys.argv[1] if len(sys.argv) > 1 else _API_REGION
    written = table(boto3.client("pricing", region_name=_API_REGION), region)
    TABLE.write_text(json.dumps(written, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
