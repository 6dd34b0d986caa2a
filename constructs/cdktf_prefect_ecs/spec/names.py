"""The names that AWS and Prefect accept, and the ones derived from a deployment's name."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from cdktf_prefect_ecs.errors import ConfigurationError

MAX_DEPLOYMENT_NAME, MAX_POOL_NAME, MAX_PREFECT_NAME = 32, 64, 255
POOL_TASK_PREFIX = "prefect-pool/"
ARCHIVE_PREFIX = "/aws/events/"
DEPLOYMENT_TAG = "prefect-ecs-deployment"
# Under any other name, the observer counts a sidecar's exit code as the flow's.
CONTAINER_NAME = "prefect"
_HASH_LENGTH = 6
# A pull-through prefix has at most 30 characters, and '/docker-hub' takes 11.
_MAX_CACHE_NAME = 19


def shorten(name: str, limit: int) -> str:
    """Fit a name into a length limit, keeping different names different."""
    if len(name) <= limit:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{name[: limit - _HASH_LENGTH - 1].rstrip('-_')}-{digest}"


def name_from_path(path: str) -> str:
    """Turn a construct path such as `Data/etl` into a deployment name."""
    name = "-".join(re.findall(r"[a-z0-9]+", path.lower()))
    return shorten(name if name[:1].isalpha() and len(name) > 1 else f"flows-{name}".rstrip("-"), MAX_DEPLOYMENT_NAME)


def require_deployment_name(name: str) -> str:
    # The strictest users of the name are ECR's repository names.
    if not (2 <= len(name) <= MAX_DEPLOYMENT_NAME and re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name)):
        raise ConfigurationError(
            f"The name {name!r} cannot name AWS resources. Use 2 to {MAX_DEPLOYMENT_NAME} lowercase letters, "
            "digits and single inner hyphens, starting with a letter."
        )
    return name


def require_pool_name(name: str) -> None:
    # The worker puts the name, unchanged, into ECS task definition families.
    if not (isinstance(name, str) and re.fullmatch(rf"[A-Za-z0-9][\w-]{{0,{MAX_POOL_NAME - 1}}}", name, re.A)):
        raise ConfigurationError(
            f"Pool name {name!r} cannot name ECS task definitions. Use 1 to {MAX_POOL_NAME} letters, digits, "
            "hyphens and underscores, starting with a letter or digit."
        )
    if name.lower().startswith("prefect"):
        raise ConfigurationError(f"Pool name {name!r} starts with 'prefect', which Prefect reserves. Rename it.")


def require_prefect_name(kind: str, name: str) -> None:
    """Check a name that Prefect puts into URL paths, where its client does not escape it."""
    if not (
        isinstance(name, str)
        and re.fullmatch(rf"[^/%&<>?#]{{1,{MAX_PREFECT_NAME}}}", name)
        and name.isprintable()
        and name == name.strip()
        and name.strip(".")
    ):
        raise ConfigurationError(
            f"{kind} name {name!r} cannot be used in Prefect. Use 1 to {MAX_PREFECT_NAME} characters, "
            "none of / % & < > ? #, and no space at either end."
        )


def require_unique(kind: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ConfigurationError(f"{kind} {name!r} is declared {count} times. Keep one, or change one.")


def controller_name(deployment: str) -> str:
    """The name of the controller's function and of its table."""
    return f"{deployment}-controller"


def archive_log_group(deployment: str, cluster: str) -> str:
    """It names a cluster that is not the deployment's own, so that either leads to it."""
    return f"{ARCHIVE_PREFIX}{deployment}-archive" + ("" if cluster == deployment else f"/{cluster}")


def owner_of_archive(log_group: str) -> tuple[str, str] | None:
    """The deployment and the cluster, if the name is an archive's."""
    found = re.fullmatch(rf"{ARCHIVE_PREFIX}([a-z0-9-]+)-archive(?:/([\w-]+))?", log_group)
    return (found[1], found[2] or found[1]) if found else None


def worker_service(deployment: str, pool: str) -> str:
    return f"{deployment}-{pool}-worker"


def cache_prefix(deployment: str, registry: str) -> str:
    return f"{shorten(deployment, _MAX_CACHE_NAME)}/{registry}"


def cache_prefix_start(name_prefix: str) -> str:
    """How the cache prefixes start, of all deployments whose names start like this."""
    return name_prefix[: _MAX_CACHE_NAME - _HASH_LENGTH - 1].rstrip("-")


def pool_task_marker(deployment: str, pool: str = "") -> str:
    """The `startedBy` of a pool's flow tasks, by which ListTasks finds them. Without a pool, how they all start.

    Deployments that share a cluster may have pools of one name, in different workspaces.
    """
    return f"{POOL_TASK_PREFIX}{deployment}/{pool}"


def deployment_of_marker(marker: str) -> str | None:
    found = re.fullmatch(rf"{POOL_TASK_PREFIX}([^/]+)/[^/]+", marker)
    return found[1] if found else None
