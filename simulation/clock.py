"""Virtual time, and actors that take turns in it. An actor is interrupted only where it sleeps."""

import heapq
import itertools
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from greenlet import getcurrent, greenlet

START = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


class Killed(BaseException):
    """Unwinds a dead actor. Each of its further calls raises this again, so it cannot tidy up."""


class Actor(greenlet):
    is_killed = False
    is_background = False

    def __bool__(self) -> bool:
        """A plain greenlet is false until it has started, and so would pass for None."""
        return True


class Clock:
    def __init__(self, set_system_time: Callable[[float], None]) -> None:
        self._set_system_time = set_system_time
        self._ms = 0
        self._order = itertools.count()
        self._timers: list[tuple[int, int, Callable[[], Any]]] = []
        self._actors: dict[Actor, None] = {}
        self._main = getcurrent()

    @property
    def now(self) -> float:
        """Seconds since the start. No two steps share an instant."""
        return self._ms / 1000

    @property
    def is_idle(self) -> bool:
        return all(actor.is_background or actor.is_killed for actor in self._actors)

    @property
    def current(self) -> Actor:
        actor = getcurrent()
        assert isinstance(actor, Actor)
        return actor

    def stamp(self, ahead: float = 0) -> str:
        return stamp_of(self.now + ahead)

    def after(self, seconds: float, callback: Callable[[], Any]) -> None:
        heapq.heappush(self._timers, (self._ms + round(seconds * 1000), next(self._order), callback))

    def spawn(self, work: Callable[..., Any], *arguments: Any, after: float = 0, background: bool = False) -> Actor:
        def live() -> None:
            try:
                self.sleep(0)
                work(*arguments)
            except Killed:
                pass
            finally:
                del self._actors[actor]

        actor = Actor(live, self._main)
        actor.is_background = background
        self._actors[actor] = None
        self.after(after, partial(self._resume, actor))
        return actor

    def sleep(self, seconds: float) -> None:
        actor = self.current
        if not actor.is_killed:
            wake = self._ms + max(1, round(seconds * 1000))
            if not self._timers or wake < self._timers[0][0]:
                self._ms = wake
            else:
                self.after(seconds, partial(self._resume, actor))
                self._main.switch()
        if actor.is_killed:
            raise Killed
        self._set_system_time(START + self.now)

    def kill(self, actor: Actor) -> None:
        actor.is_killed = True

    def kill_after(self, seconds: float, actor: Actor) -> None:
        self.after(seconds, partial(self.kill, actor))

    def run(self, is_over: Callable[[], bool]) -> None:
        try:
            while self._timers and not is_over():
                at, _, callback = heapq.heappop(self._timers)
                self._ms = max(at, self._ms + 1)
                callback()
        finally:
            for actor in list(self._actors):
                actor.is_killed = True
                self._resume(actor)

    def _resume(self, actor: Actor) -> None:
        if not actor.dead:
            actor.switch()


@lru_cache(maxsize=256)
def stamp_of(seconds: float) -> str:
    """In one fixed width, so that stamps sort as text."""
    return datetime_of(seconds).isoformat(timespec="microseconds")


def datetime_of(seconds: float) -> datetime:
    return datetime.fromtimestamp(START + seconds, UTC)


def seconds_of(stamp: str) -> float:
    return round(datetime.fromisoformat(stamp).timestamp() - START, 6)
