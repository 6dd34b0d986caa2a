"""A Prefect automation, as users declare it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from cdktf_prefect_ecs.errors import ConfigurationError

_ACTION_LISTS = ("actions", "actions_on_trigger", "actions_on_resolve")


@dataclass(frozen=True)
class Automation:
    """Any automation. The trigger and actions are the JSON of Prefect's API, with durations in seconds."""

    name: str
    _: KW_ONLY
    trigger: Mapping[str, Any]
    actions: Sequence[Mapping[str, Any]] = ()
    actions_on_trigger: Sequence[Mapping[str, Any]] = ()
    actions_on_resolve: Sequence[Mapping[str, Any]] = ()
    description: str = ""
    enabled: bool = True
    adopt: bool = False
    """Take over an automation of this name that something else created. It is never deleted."""

    def __post_init__(self) -> None:
        label = f"Automation {self.name!r}"
        if not (isinstance(self.name, str) and self.name.strip()):
            raise ConfigurationError(f"{label} needs a name.")
        actions = [action for field in _ACTION_LISTS for action in getattr(self, field)]
        if not actions:
            raise ConfigurationError(f"{label} has no action, so it would do nothing. Add one to actions.")
        for part in (self.trigger, *actions):
            if not (isinstance(part, Mapping) and "type" in part):
                raise ConfigurationError(
                    f"{label} has {part!r} where a dict with a 'type' belongs. Write it like "
                    "trigger={'type': 'event', ...}, actions=[{'type': 'cancel-flow-run'}]."
                )
        try:
            json.dumps([self.trigger, actions], allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ConfigurationError(
                f"{label} is not JSON ({error}). Use lists for sets, and seconds for durations."
            ) from None
