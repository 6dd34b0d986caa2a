"""The code of the Lambda that owns the Prefect objects."""
