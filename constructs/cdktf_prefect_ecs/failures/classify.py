"""From a message or a stopped task to its cause."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cdktf_prefect_ecs.failures import rules
from cdktf_prefect_ecs.failures.catalogue import CAUSES, Cause
from cdktf_prefect_ecs.failures.details import Detail, detail_of, is_cut_short
from cdktf_prefect_ecs.failures.masking import masked
from cdktf_prefect_ecs.failures.phrases import Phrases, squash, without_names
from cdktf_prefect_ecs.failures.stops import OUR_STOP

_OUR_VERDICT = re.compile(r"\[([a-z.-]{4,30})\]")
# As ordinary words, these mean nothing. MISSING is left out: it says only that ECS does not know a resource.
_BARE_REASON = re.compile(r"(?<![A-Z_])(?:AGENT|ATTRIBUTE|LOCATION)(?![A-Z_=])|(?:^|(?:task|Start): ?)INACTIVE")
_EXIT_CODE = re.compile(
    r"(?:exitcode|exitedwith(?:a|bad|non-zero|status|exit|code){1,4}|withcode)[:=(]{0,2}(-?\d{1,3})"
)
_ESSENTIAL = Phrases("essential container")
_PASSING_IN_A_LOG = Phrases(f"{rules.NETWORK}|{rules.OVERLOAD}")
_NO_PYTHON = Phrases(rules.NO_PYTHON)
_SIGTERM = 143


@dataclass(frozen=True)
class Finding:
    cause: Cause
    evidence: str = ""
    """As it was found. Mask it before it is shown."""

    @classmethod
    def of(cls, id: str, evidence: str = "") -> "Finding":
        return cls(CAUSES[id], evidence)

    @property
    def detail(self) -> Detail | None:
        return detail_of(self.cause.id, self.evidence)

    @property
    def explanation(self) -> str:
        return f"{self.cause.explanation} {detail.says}" if (detail := self.detail) else self.cause.explanation

    @property
    def fix(self) -> str:
        return (self.detail or self.cause).fix

    @property
    def may_pass(self) -> bool:
        """Whether nothing says that a retry must fail."""
        return self.cause.retry or self.cause.id == "unknown" or bool(self.detail and self.detail.may_pass)

    def __str__(self) -> str:
        evidence = f" Evidence: {masked(self.evidence)}" if self.evidence else ""
        return f"[{self.cause.id}] {self.explanation} Fix: {self.fix}{evidence}"


def classify_message(message: str) -> Finding:
    if "[" in message and (verdict := _our_verdict(message)):
        return verdict
    gist = _gist(message)
    id = _cause_of(gist, is_cut_short(message))
    if id is None and (codes := _EXIT_CODE.findall(gist)):
        id = "container.exited" if any(map(int, codes)) else "none"
    return Finding.of(id or ("container.exited" if _ESSENTIAL.are_in(gist) else "unknown"), message)


def classify_task(task: Mapping[str, Any]) -> Finding:
    """The cause of a stop, from a DescribeTasks entry or an event's detail."""
    reason, stop_code, containers = task.get("stoppedReason", ""), task.get("stopCode", ""), task.get("containers", [])
    if reason.startswith(OUR_STOP):
        id = reason.removeprefix(OUR_STOP)
        return Finding.of(id if id in CAUSES else "none")
    # A person's reason is free text, which must not be read as a fault.
    if stop_code == "UserInitiated" and classify_message(reason).cause.id != "host.terminated":
        return Finding.of("task.stopped", reason)
    reasons = dict.fromkeys(filter(None, [reason, *(container.get("reason") for container in containers)]))
    evidence = " / ".join(reasons) or stop_code
    gist = _gist(f"{stop_code} {evidence}")
    if cause := _cause_of(gist, is_cut_short(evidence)):
        return Finding.of(cause, evidence)
    codes = [container["exitCode"] for container in containers if container.get("exitCode") is not None]
    if codes and stop_code != "TaskFailedToStart":
        # Once one container has ended, ECS asks its sidecars to stop.
        own = [code for code in codes if code != _SIGTERM] or codes
        code = min(filter(None, own), default=0)
        return Finding.of("container.exited" if code else "none", f"exit code {code}")
    return Finding.of("container.exited" if _ESSENTIAL.are_in(gist) else "unknown", evidence)


def classify_early_exit(log: list[str]) -> Finding:
    """Why a container ended before its flow began, from its last lines. Only the network is a passing cause there."""
    lines = [line.strip() for line in log if line.strip()]
    # Prefect's hint for a failed clone is all that is left of git's message when the URL holds a login.
    if network := [line for line in lines if _PASSING_IN_A_LOG.are_in(squash(line))]:
        return Finding.of("network.unreachable", network[-1])
    # An image's entrypoint starts the command, so ECS does not see that fail.
    if missing := [line for line in lines if _NO_PYTHON.are_in(squash(line))]:
        return Finding.of("container.command", missing[-1])
    errors = error_lines(lines)
    if errors and (finding := classify_message(errors[0])).cause.id in ("image.platform", "container.command"):
        return finding
    return Finding.of("container.exited" if errors else "unknown", " / ".join((errors or lines)[-3:]))


def error_lines(log: list[str]) -> list[str]:
    return [line.strip() for line in log if re.match(r"[\w.]{1,200}(Error|Exception)\b|exec ", line.strip())]


def _our_verdict(message: str) -> Finding | None:
    """The cause that the controller wrote into a run's state."""
    ids = (id for id in _OUR_VERDICT.findall("".join(message.split())) if id in CAUSES)
    id = next(ids, None)
    if id is None or "fix:" not in squash(message):
        return None
    return Finding.of(id, message.partition("Evidence:")[2].strip() or message)


@lru_cache(maxsize=256)
def _gist(message: str) -> str:
    words = without_names(message)
    unwrapped = words.replace("\n", "")
    # Looking for the words first spares most messages the slower pattern.
    has_word = any(map(unwrapped.__contains__, ("AGENT", "ATTRIBUTE", "LOCATION", "INACTIVE")))
    bare = has_word and (_BARE_REASON.search(words) or _BARE_REASON.search(unwrapped))
    return squash(words) + (f"reason={bare[0].rpartition(':')[2].strip().lower()}" if bare else "")


# Messages repeat, once their names and ids are gone.
@lru_cache(maxsize=4096)
def _cause_of(gist: str, was_cut: bool) -> str | None:
    id = rules.first_fit(gist)
    # Such a prefix stands before many causes.
    return "unknown" if was_cut and id == "container.runtime" else id
