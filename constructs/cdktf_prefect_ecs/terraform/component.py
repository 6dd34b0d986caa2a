"""The base of every construct in this package."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakKeyDictionary

from cdktf import TerraformStack
from constructs import Construct

from cdktf_prefect_ecs.spec.names import name_from_path, require_deployment_name

if TYPE_CHECKING:
    from cdktf_prefect_ecs.terraform.resource import Resource

T = TypeVar("T")

_shared: WeakKeyDictionary[TerraformStack, dict[str, Any]] = WeakKeyDictionary()


class Component(Construct):
    """A construct that knows its resources, so that another can depend on all of it.

    The bookkeeping is in Python because each question to the construct tree is a round trip to Node.
    """

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        self._parent = scope if isinstance(scope, Component) else None
        self.resources: list[Resource] = []

    @cached_property
    def stack(self) -> TerraformStack:
        return self._parent.stack if self._parent else TerraformStack.of(self)

    def register(self, resource: "Resource") -> None:
        self.resources.append(resource)
        if self._parent:
            self._parent.register(resource)

    def resolve_name(self, name: str | None) -> str:
        """The given name for AWS resources, or one made from the construct's path."""
        return require_deployment_name(name_from_path(self.node.path) if name is None else name)

    def once_per_stack(self, id: str, create: Callable[[TerraformStack, str], T]) -> T:
        made = _shared.setdefault(self.stack, {})
        if id not in made:
            made[id] = create(self.stack, id)
        return cast(T, made[id])
