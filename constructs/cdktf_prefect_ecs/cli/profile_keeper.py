"""The process that keeps a server's address and login in a Prefect profile for as long as one `connect` lives.

It waits for the end of its standard input, which comes even when `connect` is killed. Several may run at once, so each
keeps a record, without the login, in a folder beside Prefect's profiles.
"""

import fcntl
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    load_profiles,
    save_profiles,
)
from prefect.settings.profiles import Profile

from cdktf_prefect_ecs.errors import OperationError

READY = "ready"


@dataclass(frozen=True, kw_only=True)
class _Connection:
    name: str
    """Of both the server and its profile."""
    server: str
    """Tells apart the servers of one name in different accounts and regions."""
    url: str
    earlier: str | None
    """The profile to go back to."""


class _Keeper:
    def __init__(self, profiles_path: Path) -> None:
        self._path, self._folder = profiles_path, profiles_path.with_name(f"{profiles_path.name}.connect")

    @contextmanager
    def keeping(self, *, name: str, server: str, url: str, login: str) -> Iterator[None]:
        with ExitStack() as held:
            with self._turn():
                others = [each for each in self._connections().values() if each.name == name]
                if any(each.server != server for each in others):
                    raise OperationError("Another `connect` uses it for a server in another account or region.")
                profiles = load_profiles(include_defaults=False)
                # Once its address is gone, the profile is nothing to go back to.
                earlier = None if profiles.active_name == name and not others else profiles.active_name
                number = max(self._connections(), default=0) + 1
                self._write(number, _Connection(name=name, server=server, url=url, earlier=earlier))
                # The system frees this lock when we die, which is how the others can tell.
                fcntl.flock(held.enter_context(self._file(number).open("a")), fcntl.LOCK_EX)
                if name not in profiles:
                    profiles.add_profile(Profile(name=name, settings={}))
                profiles.update_profile(name, {PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: login})
                profiles.set_active(name)
                # It is about to hold a password, and Prefect writes it for all to read.
                self._path.touch()
                self._path.chmod(0o600)
                save_profiles(profiles)
            try:
                yield
            finally:
                with self._turn():
                    self._close(number)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One keeper at a time. Each first closes what a keeper that died, as in a power cut, has left open."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for number in self._connections():
                with self._file(number).open("a") as record, suppress(BlockingIOError):
                    fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._close(number)
            yield

    def _close(self, number: int) -> None:
        others = self._connections()
        if (closing := others.pop(number, None)) is None:
            return
        name, profiles = closing.name, load_profiles(include_defaults=False)
        sharing = [each for each, other in others.items() if other.name == name]
        if name in profiles:
            gone = {PREFECT_API_URL: None, PREFECT_API_AUTH_STRING: None}
            profiles.update_profile(name, {PREFECT_API_URL: others[sharing[-1]].url} if sharing else gone)
        if profiles.active_name == name and all(each < number for each in sharing):
            profiles.set_active(closing.earlier, check=False)
        save_profiles(profiles)
        for each, other in others.items():
            if each > number and other.earlier == name and all(sharer >= each for sharer in sharing):
                self._write(each, replace(other, earlier=closing.earlier))
        self._file(number).unlink()

    def _connections(self) -> dict[int, _Connection]:
        """In the order in which they were opened."""
        found = {}
        for file in self._folder.glob("*.json"):
            # A power cut can leave a file empty.
            with suppress(ValueError, TypeError):
                found[int(file.stem)] = _Connection(**json.loads(file.read_bytes()))
        return dict(sorted(found.items()))

    def _write(self, number: int, connection: _Connection) -> None:
        # In place, since a new file would not have its keeper's lock.
        self._file(number).write_text(json.dumps(asdict(connection)), encoding="utf-8")

    def _file(self, number: int) -> Path:
        return self._folder / f"{number}.json"


def main() -> None:
    # A logout or a shutdown signals every process, and this one has to outlast `connect`.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if not (request := sys.stdin.readline()):
        return
    with ExitStack() as kept:
        try:
            kept.enter_context(_Keeper(Path(str(get_current_settings().profiles_path))).keeping(**json.loads(request)))
            answer = READY
        except OperationError as error:
            answer = str(error)
        except OSError as error:
            answer = f"Cannot write {error.filename or 'it'}: {error.strerror}."
        with suppress(BrokenPipeError):
            print(answer, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
