"""A first flow. It imports only what the pool's default image has."""

from prefect import flow, task


@task
def greeting(name: str) -> str:
    return f"Hello, {name}, from ECS."


@flow(log_prints=True)
def hello(name: str = "world") -> None:
    print(greeting(name))
