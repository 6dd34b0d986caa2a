"""What a trial costs, at AWS's list prices for us-east-1 in 2026."""

from collections.abc import Collection

HOST_TYPE = "m6i.large"
_HOURS_A_MONTH = 730
_VCPU, _GIB, _NAT_GIB = 0.04048, 0.004445, 0.045
_AN_HOUR = {
    "One NAT gateway, with its address": 0.045 + 0.005,
    "The worker on Fargate, and the canary while it runs": (0.5 + 1) * _VCPU + (1 + 2) * _GIB,
    "Keys, secrets, alarms, metrics and a dashboard, at $25 a month": 25 / _HOURS_A_MONTH,
}
_PARTS = {
    "ec2": (f"One {HOST_TYPE} with its disk, and a second worker", 0.096 + 8 / _HOURS_A_MONTH + 0.5 * _VCPU + _GIB),
    "server": (
        "The server's three tasks, load balancer, database and Valkey",
        3 * (0.5 * _VCPU + 2 * _GIB) + 0.0225 + 2 * (0.072 + 2.3 / _HOURS_A_MONTH) + 2 * 0.0256,
    ),
}


def estimate(parts: Collection[str] = ()) -> str:
    rows = [*_AN_HOUR.items(), *(row for part, row in _PARTS.items() if part in parts)]
    rows.append(("In all", sum(price for _, price in rows)))
    return "\n".join(
        [
            "Estimated cost, at list prices for us-east-1:",
            *(f"  ${price:.2f} an hour  {what}" for what, price in rows),
            f"  Each GB that passes the NAT gateway adds ${_NAT_GIB}. A trial that ends within an hour costs under $1.",
        ]
    )
