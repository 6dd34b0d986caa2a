"""A local AWS and Prefect to deploy into. Not part of the wheel."""
