"""Checks of text that users pass, which may be known only when Terraform runs. This imports no cdktf."""

import re
from collections.abc import Sequence

from cdktf_prefect_ecs.errors import ConfigurationError

TOKEN_START = "${TfToken["
_LIST_TOKEN_START = "#{TfToken["


def is_unresolved(text: str) -> bool:
    return TOKEN_START in text


def require_form(label: str, value: object, pattern: str, example: str) -> None:
    if not (isinstance(value, str) and (is_unresolved(value) or re.fullmatch(pattern, value))):
        raise ConfigurationError(f"{label} cannot be {value!r}. Write it like {example!r}.")


def require_each(label: str, values: Sequence[str], pattern: str, example: str) -> None:
    if isinstance(values, str) or not isinstance(values, Sequence):
        raise ConfigurationError(f"{label} is {values!r}. Pass a list, like [{example!r}].")
    for value in values:
        if str(value).startswith(_LIST_TOKEN_START):
            raise ConfigurationError(
                f"{label} is a list whose length only Terraform knows. Pass its items: "
                "[Token.as_string(Fn.element(ids, index)) for index in range(COUNT)]."
            )
        require_form(label, value, pattern, example)
