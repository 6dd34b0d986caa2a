"""The values that differ between users of the production stack, read from the environment."""

from collections.abc import Mapping
from dataclasses import dataclass

from cdktf_prefect_ecs import ConfigurationError

_REQUIRED = {
    "AWS_REGION": "the region to deploy to, such as eu-west-1",
    "PREFECT_API_URL": "your workspace's or server's API, as `prefect config view` prints it",
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    region: str
    prefect_api_url: str | None
    """With None, the stack has a Prefect server of its own. No variable gives that, lest an unset one delete it."""
    prefect_auth_version: int = 1
    docker_hub_version: int = 1
    state_bucket: str | None = None
    alert_email: str | None = None
    """Who gets the urgent alarms."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        given = require_variables(environment, _REQUIRED)
        return cls(
            region=given["AWS_REGION"],
            prefect_api_url=given["PREFECT_API_URL"],
            prefect_auth_version=_version(given, "PREFECT_AUTH_VERSION"),
            docker_hub_version=_version(given, "DOCKER_HUB_VERSION"),
            state_bucket=given.get("STATE_BUCKET"),
            alert_email=given.get("ALERT_EMAIL"),
        )


def require_variables(environment: Mapping[str, str], meanings: Mapping[str, str]) -> dict[str, str]:
    """The variables that are not blank, which must include those of `meanings`."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    if missing := [f"  {name}: {meaning}" for name, meaning in meanings.items() if name not in given]:
        raise ConfigurationError("\n".join(["Set these environment variables:", *missing]))
    return given


def _version(given: Mapping[str, str], name: str) -> int:
    text = given.get(name, "1")
    if not (text.isdecimal() and int(text) >= 1):
        raise ConfigurationError(f"{name} is {text!r}. Set it to a whole number of at least 1.")
    return int(text)
