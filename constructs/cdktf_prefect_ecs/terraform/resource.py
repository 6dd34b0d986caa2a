"""Terraform resources and data sources, with their arguments as plain dicts."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from cdktf import TerraformDataSource, TerraformProviderGeneratorMetadata, TerraformResource, TerraformStack

from cdktf_prefect_ecs.spec.waivers import Waiver
from cdktf_prefect_ecs.terraform.component import Component

# With this, cdktf tells a user who forgot the provider.
_AWS = TerraformProviderGeneratorMetadata(provider_name="aws")


class Resource(TerraformResource):
    """One resource. `add_override` and the rest of cdktf's escape hatches work on it.

    An argument that is None is left out, and one that is a function is called at synth.
    cdktf drops `lifecycle` and `depends_on` from arguments: use an override, and `after`.
    """

    def __init__(
        self,
        scope: Component,
        id: str,
        type: str,
        arguments: Mapping[str, Any],
        *,
        after: Iterable["Dependency | None"] = (),
    ) -> None:
        metadata = _AWS if type.startswith("aws_") else None
        super().__init__(scope, id, terraform_resource_type=type, terraform_generator_metadata=metadata)
        self.arguments = dict(arguments)
        self.owning_stack = scope.stack
        self._type = type
        self._after = [dependency for dependency in after if dependency is not None]
        self.known_dependencies: set[str] = set()
        self._references: dict[str, str] = {}
        scope.register(self)

    def __getitem__(self, attribute: str) -> str:
        """A reference to an attribute, for use in any string."""
        if attribute not in self._references:
            self._references[attribute] = self.get_string_attribute(attribute)
        return self._references[attribute]

    def waive(self, *waivers: Waiver) -> None:
        """Excuse the resource from these checks and no others, in the comment that checkov defines for CDKTF."""
        self.add_override("//.checkov.skip", [{"id": each.check, "comment": each.reason} for each in waivers])

    @cached_property
    def address(self) -> str:
        return f"{self._type}.{self.friendly_unique_id}"

    def _synthesize_attributes(self) -> Mapping[str, Any]:
        _add_dependencies(self, self._after, self.owning_stack)
        values = {name: value() if callable(value) else value for name, value in self.arguments.items()}
        return {name: value for name, value in values.items() if value is not None}


class DataSource(TerraformDataSource):
    def __init__(
        self,
        scope: Component,
        id: str,
        type: str,
        arguments: Mapping[str, Any],
        *,
        after: Iterable["Dependency"] = (),
    ) -> None:
        super().__init__(scope, id, terraform_resource_type=type, terraform_generator_metadata=_AWS)
        self._arguments, self._after, self._stack = arguments, list(after), scope.stack
        self.known_dependencies: set[str] = set()

    def __getitem__(self, attribute: str) -> str:
        return self.get_string_attribute(attribute)

    def _synthesize_attributes(self) -> Mapping[str, Any]:
        _add_dependencies(self, self._after, self._stack)
        return self._arguments


Dependency = Resource | Component


def _add_dependencies(block: Resource | DataSource, after: list[Dependency], stack: TerraformStack) -> None:
    """Done at synth, when each component has all its resources."""
    resources = [each for one in after for each in (one.resources if isinstance(one, Component) else [one])]
    # cdktf orders whole stacks by their references, and depends_on cannot cross them.
    addresses = {resource.address for resource in resources if resource.owning_stack is stack}
    # A synth comes here twice, and each use of `depends_on` is a round trip to Node.
    if addresses != block.known_dependencies:
        block.known_dependencies = addresses
        block.depends_on = sorted(addresses.union(block.depends_on or ()))
