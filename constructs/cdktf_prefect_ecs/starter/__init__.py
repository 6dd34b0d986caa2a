"""The project that `prefect-ecs init` writes. `files/` holds what is copied as it is."""
