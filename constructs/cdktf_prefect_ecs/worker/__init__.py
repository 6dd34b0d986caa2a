"""The worker of every pool: Prefect's ECS worker, changed so that it crashes no run.

It travels in the worker's task definition, and keeps to Python 3.10 and the packages that prefect-aws brings.
"""
