"""A fast model of a Prefect server. It knows nothing of the product, and `replay` holds it to the real one."""
