"""Constructs that put Prefect on the AWS ones."""
