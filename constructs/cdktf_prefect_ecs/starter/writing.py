"""Writes new files into a folder: all of them or none, and never over another."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from cdktf_prefect_ecs.errors import OperationError


def write_new_files(folder: Path, texts: Mapping[str, str]) -> None:
    targets = {folder / name: text for name, text in texts.items()}
    try:
        if taken := _in_the_way(targets):
            raise OperationError(
                f"Nothing was written, because the project would replace {', '.join(repr(str(p)) for p in taken)}. "
                "Name a new folder, or move what is in the way and run this again."
            )
        _write(targets)
    except OSError as error:
        raise OperationError(
            f"Nothing was written, because {str(error.filename or folder)!r} could not be made: {error.strerror}. "
            "Put that right, or name another folder."
        ) from None


def _in_the_way(targets: Iterable[Path]) -> list[Path]:
    taken = set()
    for target in targets:
        # `lexists` also sees a link that leads nowhere.
        taken |= {parent for parent in target.parents if os.path.lexists(parent) and not parent.is_dir()}
        if os.path.lexists(target):
            taken.add(target)
    return sorted(taken)


def _write(targets: Mapping[Path, str]) -> None:
    with ExitStack() as undo:
        for target, text in targets.items():
            for parent in reversed(target.parents):
                if not parent.is_dir():
                    parent.mkdir()
                    undo.callback(_try, parent.rmdir)
            # "x" refuses a file that has appeared since the check.
            with target.open("x", encoding="utf-8", newline="\n") as file:
                undo.callback(_try, target.unlink)
                file.write(text)
        undo.pop_all()


def _try(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()
