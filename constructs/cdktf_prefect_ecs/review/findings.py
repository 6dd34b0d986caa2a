"""What a review says. Our words and the plan's are kept apart until they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from cdktf_prefect_ecs.review.resource import Resource


class Sentence:
    """`template` is always our own text. A value may be anything from the plan, a list, or another sentence."""

    def __init__(self, template: str, *values: Any) -> None:
        self.template, self.values = template, values

    def __add__(self, other: "Sentence") -> "Sentence":
        return Sentence(f"{self.template} {other.template}", *self.values, *other.values)


def counted(count: int, noun: str) -> Sentence:
    return Sentence(f"{count:,} {noun}{'' if count == 1 else 's'}")


class Topic(StrEnum):
    PLAN = "plan"
    DESTROYED = "destroyed"
    DEFENCES = "defences"
    ACCESS = "access"
    CHECKOV = "checkov"
    EFFECTS = "effects"
    NEW_ACCESS = "new_access"


class Level(StrEnum):
    DESTROY = "destroy"
    RISK = "risk"
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    topic: Topic
    level: Level
    text: Sentence
    resources: Sequence[Resource] = ()
    breaks_flows: bool = False
    """Whether flows that are running during the deploy can die of it."""
