"""Admits a pool's runs by their size. Prefect's own limit can only count them.

This runs inside the worker, which is the one place where runs are taken, so it needs no controller to be safe.
"""
