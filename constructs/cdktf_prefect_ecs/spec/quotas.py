"""The vCPU quotas, and what a pool draws from them."""

import re
from collections import defaultdict

from cdktf_prefect_ecs.spec.capacity import Ec2
from cdktf_prefect_ecs.spec.pool import Pool

FARGATE_QUOTAS = {"FARGATE": "L-3032A538", "FARGATE_SPOT": "L-36FBB829"}
# A deploy runs the old and the new worker side by side.
WORKERS_A_POOL = 2

# EC2 has an on-demand and a Spot quota for each group of families. The first pattern that fits wins.
_EC2_QUOTAS = {
    "G and VT": (r"g|vt", "L-DB2E81BA", "L-3819A6DF"),
    "P": (r"p", "L-417A185B", "L-7212CCBC"),
    "X": (r"x", "L-7295265B", "L-E3A00192"),
    "F": (r"f", "L-74FC7D96", "L-88CF9481"),
    "Inf": (r"inf", "L-1945791B", "L-B5D1601B"),
    "Trn": (r"trn", "L-2C3B7624", "L-6B0D517C"),
    "DL": (r"dl", "L-6E869C2A", "L-85EED4F7"),
    "HPC": (r"hpc", "L-F7808C92", None),
    "high memory": (r"u", "L-43DA4232", None),
    "standard": (r"", "L-1216C47A", "L-34B43A08"),
}
QUOTA_NAMES = {
    FARGATE_QUOTAS["FARGATE"]: "Fargate",
    FARGATE_QUOTAS["FARGATE_SPOT"]: "Fargate Spot",
    **{code: f"EC2 {families} instances" for families, (_, code, _) in _EC2_QUOTAS.items()},
    **{code: f"EC2 {families} Spot instances" for families, (_, _, code) in _EC2_QUOTAS.items() if code},
}


def vcpus_at_full_load(pool: Pool) -> dict[str, float]:
    """By quota code, with the pool's worker."""
    vcpus: dict[str, float] = defaultdict(float)
    if isinstance(pool.capacity, Ec2):
        # Auto Scaling rounds in favour of on-demand.
        on_demand = -(-pool.capacity.max_instances * pool.capacity.on_demand_percent // 100)
        for instance in pool.capacity.instances:
            codes = next(codes for start, *codes in _EC2_QUOTAS.values() if re.match(start, instance.name))
            for code, count in zip(codes, (on_demand, pool.capacity.max_instances - on_demand), strict=True):
                if code and count:
                    vcpus[code] = max(vcpus[code], instance.vcpus * count)
    else:
        weights = pool.capacity.weights
        for provider, weight in weights.items():
            vcpus[FARGATE_QUOTAS[provider]] = pool.limit * pool.task.cpu / 1024 * weight / sum(weights.values())
    vcpus[FARGATE_QUOTAS["FARGATE"]] += WORKERS_A_POOL * pool.worker.size.cpu / 1024
    return {code: round(count, 2) for code, count in vcpus.items()}
