"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

REDEPLOY = "Run `cdktf deploy`, which puts it back."
REDEPLOY_IF_OURS = "If this stack made it, `cdktf deploy` puts it back. Otherwise mend it where it is defined."


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "warning", "fault", "unchecked"]
    message: str
    fix: str = ""


def ok(message: str, *, checked: int | None = None) -> Result:
    """A check's last word. It is shown only if the check found nothing wrong."""
    if checked == 0:
        return Result("ok", "There is nothing of the kind to check.")
    return Result("ok", f"{message.removesuffix('.')} ({checked} checked)." if checked else message)


def warning(message: str, fix: str) -> Result:
    return Result("warning", message, fix)


def fault(message: str, fix: str) -> Result:
    return Result("fault", message, fix)
