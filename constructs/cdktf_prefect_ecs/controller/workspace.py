"""What the code that changes one Prefect object works with."""

from dataclasses import dataclass
from typing import Any

from prefect.client.orchestration import SyncPrefectClient

from cdktf_prefect_ecs.controller.store import Record, Store


@dataclass(frozen=True, kw_only=True)
class Workspace:
    client: SyncPrefectClient
    owner: str
    store: Store
    record: Record

    def recall(self, name: str) -> Any:
        return self.record.memory.get(name)

    def remember(self, **facts: Any) -> None:
        """Save at once, since the next call to Prefect may be the invocation's last."""
        if any(self.recall(name) != value for name, value in facts.items()):
            self.record.memory.update(facts)
            self.store.save(self.record)
