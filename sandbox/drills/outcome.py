"""How a trial ended."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class Outcome:
    drill: str
    setup: str
    runs: int
    completed: int
    lost: int
    """Ended in another way, though nothing lasting was wrong with them."""
    twice: int
    stuck: int
    """Unfinished when nothing moved any more."""
    leaked: int
    """Counted against the pool's limit, with no task."""
    waiting: int = 0
    """Still to be done when the trial was cut short."""
    doomed: int = 0
    """Could never have completed."""
    explained: int = 0
    """Of the doomed, those whose state names the right cause."""
    seconds: float | None = None
    """Until the last run ended."""
    bound: float | None = None
    notes: list[str] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)
    """What else the drill asks for, and did not see."""
    timeline: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The second, and the runs that were running, waiting and crashed in it."""

    @property
    def is_clean(self) -> bool:
        faults = (self.lost, self.twice, self.stuck, self.leaked, self.waiting, self.doomed - self.explained)
        return not (any(faults) or self.unmet)
