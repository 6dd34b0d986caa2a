"""Modules that the claim installs in a flow's task, where they change what Prefect does.

They run in users' images, so they keep to Python 3.9, and import nothing of this package.
"""
