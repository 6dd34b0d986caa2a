"""Everything that calls Prefect: the controller, the worker, its observer, containers and people."""
