"""The `prefect-ecs` command."""
