"""`make simulate`: search, replay a sample against Prefect's own rules, and see each guard's absence found."""

import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import click

from simulation.guards import GUARDS, without
from simulation.play import play
from simulation.replay import disagreements
from simulation.schedule import Schedule
from simulation.search import search

_BATCH = 250
_MOST_FOR_A_GUARD = 3000

_without = click.option("--without", "guard", type=click.Choice(list(GUARDS)), help="A guard to take out.")


@click.group()
def main() -> None:
    """Plays the controller and the claim against schedules of faults, on a virtual clock."""


@main.command("search")
@click.option("--schedules", default=10_000, show_default=True, help="The fewest different schedules to play.")
@click.option("--seed", default=0, show_default=True, help="Another seed draws other schedules.")
@click.option("--replays", default=40, show_default=True, help="How many to replay against Prefect's own rules.")
@click.option("--processes", default=os.cpu_count(), show_default="one a core")
@_without
def search_command(schedules: int, seed: int, replays: int, processes: int, guard: str | None) -> None:
    """Look for a schedule that breaks the promise."""
    began = time.monotonic()
    with _workers(processes) as workers:
        played, covered, failure = _search(workers, schedules, seed, guard)
        click.echo(f"Played {len(played):,} schedules in {time.monotonic() - began:.0f} s, on {processes} processes.")
        click.echo("In how many each thing happened:")
        for what, count in sorted(covered.items(), key=lambda each: each[0].lower()):
            click.echo(f"{count:8,}  {what}")
        if failure:
            sys.exit(_tell(failure, guard))
        sample = played[:: max(1, len(played) // replays)][:replays] if replays else []
        by_server = ([each for each in sample if each.has_newest_server == is_newest] for is_newest in (False, True))
        answers = list(workers.map(_replay, filter(None, by_server)))
    differences = [each for _, found in answers for each in found]
    requests = sum(count for count, _ in answers)
    click.echo(f"Replayed {len(sample)} against Prefect's own rules: {requests:,} requests, {len(differences)} differ.")
    click.echo("\n".join([*differences, f"No schedule broke the promise. {time.monotonic() - began:.0f} s in all."]))
    sys.exit(bool(differences))


@main.command("guards")
@click.option("--seed", default=0, show_default=True)
@click.option("--processes", default=os.cpu_count(), show_default="one a core")
def guards_command(seed: int, processes: int) -> None:
    """Take each guard out in turn. The search must find every one missing."""
    missed = False
    with _workers(processes) as workers:
        for guard, (count, failure) in zip(GUARDS, workers.map(partial(_search_without, seed), GUARDS), strict=True):
            # A schedule that fails with the guard in place shows nothing.
            is_found = failure is not None and not play(failure).violations
            missed |= not is_found
            rule = GUARDS[guard].rule if is_found else "NOTHING FOUND"
            click.echo(f"Without {guard}: {rule}, after {count:,} schedules.")
    sys.exit(missed)


@main.command("play")
@click.argument("schedule")
@_without
def play_command(schedule: str, guard: str | None) -> None:
    """Show what happens in one SCHEDULE, which is JSON or a file of it."""
    sys.exit(_tell(Schedule.parse(schedule if schedule.startswith("{") else Path(schedule).read_text()), guard))


def _workers(processes: int) -> Executor:
    return ProcessPoolExecutor(processes, mp_context=multiprocessing.get_context("spawn"))


def _search(
    workers: Executor, count: int, seed: int, guard: str | None
) -> tuple[list[Schedule], Counter[str], Schedule | None]:
    """Each batch has a seed of its own, so the schedules do not depend on the number of processes."""
    played: dict[Schedule, frozenset[str]] = {}
    failure, number = None, 0
    while len(played) < count and failure is None:
        # Whole batches, because Hypothesis begins each with the same few simplest schedules.
        sizes = [min(_BATCH, count) for _ in range(len(played), count, _BATCH)]
        batches = [
            workers.submit(search, size, seed=f"{seed}/{number + at}", guard=guard) for at, size in enumerate(sizes)
        ]
        number += len(batches)
        for done, batch in enumerate(as_completed(batches), start=1):
            click.echo(f"{done} of {len(batches)} batches", err=True)
            if failure := batch.result().failure:
                break
        for batch in [batch for batch in batches if not batch.cancel()]:
            played |= batch.result().played
    return list(played), Counter(what for covered in played.values() for what in covered), failure


def _search_without(seed: int, guard: str) -> tuple[int, Schedule | None]:
    found = search(_MOST_FOR_A_GUARD, seed=str(seed), guard=guard, shrink=False)
    return len(found.played), found.failure


def _replay(schedules: list[Schedule]) -> tuple[int, list[str]]:
    recordings = [play(schedule, record=True).exchanges for schedule in schedules]
    answers = disagreements(recordings, on_newest=schedules[0].has_newest_server)
    found = [f"{schedule.as_json()}\n  {answer}" for schedule, answer in zip(schedules, answers, strict=True) if answer]
    return sum(map(len, recordings)), found


def _tell(schedule: Schedule, guard: str | None) -> bool:
    """Returns whether anything is wrong."""
    with without(guard):
        outcome = play(schedule, record=True)
    for seconds, text in outcome.trace:
        click.echo(f"{seconds:9.2f}  {text}")
    for violation in outcome.violations:
        click.echo(f"Broken ({violation.rule}): {violation.detail}")
    (difference,) = disagreements([outcome.exchanges], on_newest=schedule.has_newest_server)
    click.echo(f"The model of Prefect is wrong: {difference}" if difference else "Prefect's own rules agree.")
    click.echo(f"To play it again: .venv/bin/python -m simulation play '{schedule.as_json()}'")
    return bool(outcome.violations or difference)
