"""Range checks for the numbers that users type."""

from cdktf_prefect_ecs.errors import ConfigurationError


def require_whole_number(label: str, value: object, *, minimum: int, maximum: int | None = None) -> None:
    if type(value) is int and value >= minimum and (maximum is None or value <= maximum):
        return
    allowed = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    raise ConfigurationError(f"{label} is {value!r}. Use a whole number {allowed}.")
