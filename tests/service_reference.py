"""Checks a policy against AWS's Service Authorization Reference, as the iam-data package holds it."""

import json
import re
from fnmatch import fnmatchcase
from functools import cache

from tests.iam import NODE_MODULES

GLOBAL_KEYS = {
    "aws:calledvia",
    "aws:principalarn",
    "aws:requestedregion",
    "aws:resourceaccount",
    "aws:securetransport",
    "aws:sourceaccount",
    "aws:sourcearn",
}
"""Those of IAM's keys for every service that our policies may use."""


def faults(statement):
    """What the statement names that AWS does not have, and what it grants that could never apply."""
    resources, used = _listed(statement.get("Resource", "*")), set()
    keys = {key for condition in statement.get("Condition", {}).values() for key in condition}
    for pattern in _listed(statement["Action"]):
        service, actions = pattern.partition(":")[0], _actions(pattern)
        if not actions:
            yield f"{pattern} is no action"
            continue
        types = [type for action in actions for type in _types(service, action)]
        fitting = {arn for arn in resources if arn == "*" or any(_fits(arn, type["arn"]) for type in types)}
        if not fitting:
            yield f"{pattern} applies to none of {resources}"
        used |= fitting
        known = [key for each in (*actions, *types) for key in each["conditionKeys"]]
        yield from (f"{pattern} has no key {key}" for key in keys if not _is_among(key, known))
    yield from (f"{arn} fits none of {statement['Action']}" for arn in set(resources) - used)


def granted_on_everything(statement):
    """The actions that it grants on `*`, though AWS can scope them."""
    if statement["Effect"] != "Allow" or "*" not in _listed(statement.get("Resource", [])):
        return set()
    patterns = _listed(statement["Action"])
    return {pattern for pattern in patterns if any(action["resourceTypes"] for action in _actions(pattern))}


def arn_patterns(name):
    """A regular expression for each kind of ARN that an action applies to."""
    (action,) = _actions(name)
    return [_as_regex(type["arn"], "[^:]+") for type in _types(name.partition(":")[0], action)]


def _listed(value):
    return [value] if isinstance(value, str) else value


@cache
def _table(kind, service):
    path = NODE_MODULES / "@cloud-copilot" / "iam-data" / "data" / kind / f"{service}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _actions(pattern):
    service, _, name = pattern.partition(":")
    return [action for action in _table("actions", service).values() if fnmatchcase(action["name"], name)]


def _types(service, action):
    for use in action["resourceTypes"]:
        type = _table("resourceTypes", service)[use["name"].lower()]
        yield {"arn": type["arn"], "conditionKeys": [*use["conditionKeys"], *type.get("conditionKeys", [])]}


def _is_among(key, known):
    return key.lower() in GLOBAL_KEYS or any(re.fullmatch(_as_regex(each, ".+"), key, re.I) for each in known)


def _as_regex(template, variable):
    return variable.join(map(re.escape, re.split(r"\$\{\w+\}", template)))


def _fits(arn, template):
    """Whether some ARN of the template's shape matches. A last `*` may stand for all of its remaining parts."""
    # CloudWatch Logs documents a group's ARN with `:*` at its end, too.
    shapes = [template, f"{template}:*"] if template.endswith("log-group:${LogGroupName}") else [template]
    if arn.endswith("*"):
        ends = [found.end() for found in re.finditer(r"[:/]", template)][4:]
        shapes += [f"{template[:end]}${{Rest}}" for end in ends]
    return any(re.fullmatch(_as_regex(shape, "[^:]+"), arn) for shape in shapes)
