"""The flow code in the sandbox's images."""

from prefect import flow, task


@task
def square(number: int) -> int:
    return number * number


@flow(log_prints=True)
def sum_of_squares(count: int = 3) -> int:
    total = sum(square(number) for number in range(1, count + 1))
    print(f"The first {count} squares add up to {total}.")
    return total
