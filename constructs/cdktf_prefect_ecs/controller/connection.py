"""Reaching Prefect, and saying what is wrong when that fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import httpx
from prefect.client.orchestration import SyncPrefectClient

from cdktf_prefect_ecs.errors import OperationError
from cdktf_prefect_ecs.spec.requests import Connection

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(30, connect=5)
# The most that Prefect returns for one request.
_PAGE_SIZE = 200


class PrefectUnavailableError(OperationError):
    """Prefect cannot be reached, or does not let us in."""


@contextmanager
def connect(connection: Connection, secrets: "SecretsManagerClient") -> Iterator[SyncPrefectClient]:
    """A client whose failures come out as messages for people. It handles CSRF and retries 429 and 503 itself."""
    secret = _read_secret(connection, secrets)
    client = SyncPrefectClient(
        connection.url,
        api_key=secret if connection.setting == "PREFECT_API_KEY" else None,
        auth_string=secret if connection.setting == "PREFECT_API_AUTH_STRING" else None,
        httpx_settings={"timeout": _TIMEOUT},
    )
    try:
        with client:
            _probe(client, connection)
            yield client
    except httpx.RequestError as error:
        raise _unreachable(connection, f"{type(error).__name__}: {error}") from None
    except httpx.HTTPStatusError as error:
        raise _refused(connection, error.response) from None


def every(read_page: Callable[..., list[T]]) -> Iterator[T]:
    """All results of a paged call, which takes `limit` and `offset`."""
    offset = 0
    while True:
        page = read_page(limit=_PAGE_SIZE, offset=offset)
        yield from page
        if len(page) < _PAGE_SIZE:
            return
        offset += _PAGE_SIZE


def _probe(client: SyncPrefectClient, connection: Connection) -> None:
    # /health answers without credentials, and under a wrong address every object would just look absent.
    try:
        client.read_work_pools(limit=1)
    except httpx.HTTPStatusError as error:
        # Under a wrong path the client finds no CSRF token, and the server asks for one before it looks at the path.
        if error.response.status_code not in (404, 405) and "Missing CSRF token" not in error.response.text:
            raise
        raise _not_an_api(connection, f"HTTP {error.response.status_code}") from None
    except ValueError:
        raise _not_an_api(connection, "a reply that is not Prefect's JSON") from None


def _read_secret(connection: Connection, secrets: "SecretsManagerClient") -> str | None:
    if connection.secret_arn is None:
        return None
    try:
        if connection.secret_version_id:
            stored = secrets.get_secret_value(SecretId=connection.secret_arn, VersionId=connection.secret_version_id)
        else:
            stored = secrets.get_secret_value(SecretId=connection.secret_arn)
    except (secrets.exceptions.ResourceNotFoundException, secrets.exceptions.InvalidRequestException):
        raise PrefectUnavailableError(
            f"The secret {connection.secret_arn} is missing, empty or deleted. {connection.how_to_replace_secret}"
        ) from None
    value = stored.get("SecretString", "")
    # ECS hands the value to tasks as it is, so tidying it here would only hide the fault.
    if not value or value != value.strip() or not value.isprintable() or value.startswith('{"'):
        raise PrefectUnavailableError(
            f"The secret {connection.secret_arn} must hold the bare {connection.setting}, with no JSON, spaces or "
            f"line break around it. {connection.how_to_replace_secret}"
        )
    return value


def _unreachable(connection: Connection, cause: str) -> PrefectUnavailableError:
    route = (
        "that its firewall admits this VPC"
        if connection.private
        else "that the internet reaches it (if only the VPC does, pass PrefectApi(private=True))"
    )
    return PrefectUnavailableError(
        f"The Prefect API at {connection.url} is unreachable ({cause}). Check the address, that the server is up, "
        f"and {route}. Then run the same command again."
    )


def _not_an_api(connection: Connection, answer: str) -> PrefectUnavailableError:
    return PrefectUnavailableError(
        f"{connection.url} is not a Prefect API: it answered with {answer}. Use the value of PREFECT_API_URL, which "
        "ends in /api for a server and in the workspace's id for Prefect Cloud. Then deploy again."
    )


def _refused(connection: Connection, response: httpx.Response) -> OperationError:
    status, detail = response.status_code, response.text[:500]
    if status >= 500 or status == 429:
        return _unreachable(connection, f"HTTP {status}")
    if status == 401 and connection.setting is None:
        return PrefectUnavailableError(
            f"The Prefect API at {connection.url} needs credentials (HTTP 401). Pass PrefectApi an auth_string "
            "or an api_key, then deploy again."
        )
    if status == 401:
        credential = "API key" if connection.setting == "PREFECT_API_KEY" else "auth string"
        return PrefectUnavailableError(
            f"The Prefect API at {connection.url} rejected the {credential} (HTTP 401). "
            f"{connection.how_to_replace_secret}"
        )
    call = f"{response.request.method} {response.request.url.path}"
    if status == 403:
        return PrefectUnavailableError(
            f"The Prefect API at {connection.url} forbids {call} (HTTP 403: {detail}). The key's account must be "
            "allowed to manage work pools, limits and automations in this workspace, and a Prefect Cloud plan must "
            "include hybrid work pools. Fix that, then run the same command again."
        )
    return OperationError(
        f"Prefect refused {call} (HTTP {status}: {detail}). Correct the declaration and deploy again."
    )
