"""Failure drills: the same faults, played against our set-up and against Prefect's stock one."""
