"""Rebuild the instance table from DescribeInstanceTypes.

aws ec2 describe-instance-types --region us-east-1 | python scripts/generate_instance_types.py
"""

import csv
import json
import sys
from pathlib import Path

TABLE = Path(__file__).parent.parent / "constructs/cdktf_prefect_ecs/sizing/instance_types.csv"


def main() -> None:
    rows = [
        (
            described["InstanceType"],
            described["VCpuInfo"]["DefaultVCpus"],
            described["MemoryInfo"]["SizeInMiB"],
            # ECS attaches task interfaces to the first network card only.
            described["NetworkInfo"]["NetworkCards"][0]["MaximumNetworkInterfaces"],
            architecture,
            # ECS hands out only NVIDIA's GPUs.
            sum(
                gpu["Count"] for gpu in described.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA"
            ),
        )
        for described in json.load(sys.stdin)["InstanceTypes"]
        for architecture in described["ProcessorInfo"]["SupportedArchitectures"]
        if architecture in ("x86_64", "arm64")
    ]
    with TABLE.open("w", encoding="utf-8", newline="") as table:
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(("name", "vcpus", "memory_mib", "network_interfaces", "architecture", "gpus"))
        writer.writerows(sorted(rows))


if __name__ == "__main__":
    main()
