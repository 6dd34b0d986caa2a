"""`python -m tests.released.api` prints the public names of the library that it imports, as test_api.py reads them."""

import inspect
import json

import cdktf_prefect_ecs


def _parameters(function):
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield str(each.replace(annotation=each.empty))
        elif each.name != "self":
            yield each.name + "=" * (each.default is not each.empty) + " keyword" * (each.kind == each.KEYWORD_ONLY)


def _is_ours(found):
    return (getattr(found, "__module__", None) or "").startswith(cdktf_prefect_ecs.__name__)


def _described(found):
    function = found.__init__ if inspect.isclass(found) else found
    return list(_parameters(function)) if inspect.isroutine(function) and _is_ours(function) else None


def _names():
    for name in cdktf_prefect_ecs.__all__:
        yield name, _described(found := getattr(cdktf_prefect_ecs, name))
        for base in filter(_is_ours, found.__mro__ if inspect.isclass(found) else ()):
            for member in vars(base).keys() - getattr(found, "__dataclass_fields__", {}).keys():
                if not member.startswith("_"):
                    yield f"{name}.{member}", _described(getattr(found, member))


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {json.dumps(described)}" for name, described in sorted(dict(_names()).items()))
    print("{", ",\n".join(lines), "}", sep="\n")
