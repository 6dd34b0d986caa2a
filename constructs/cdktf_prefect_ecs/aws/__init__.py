"""Constructs for AWS. None of them knows about Prefect."""
