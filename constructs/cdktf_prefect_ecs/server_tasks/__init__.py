"""Programs that run in a `PrefectServer`'s containers, each as one `python -c`, and its storage of leases.

They import nothing of this package, and only what Prefect's image has.
"""
