"""Writes docs/reference.md from the signatures and docstrings of what the package exports."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cdktf_prefect_ecs

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
_HEAD = """\
# Reference

<!-- `make docs` writes this page from the docstrings. -->

Everything is imported from `cdktf_prefect_ecs`. A construct takes `scope` and `id` first, and then only keywords.
"""


def page() -> str:
    names = dir(cdktf_prefect_ecs)
    index = " · ".join(f"[{name}](#{name.lower()})" for name in names)
    return "\n\n".join([_HEAD.strip(), index, *(part for name in names for part in _section(name))]) + "\n"


def _section(name: str) -> Iterator[str]:
    exported = getattr(cdktf_prefect_ecs, name)
    own, *bases = (_definition(each) for each in exported.__mro__ if each.__module__.startswith("cdktf_prefect_ecs"))
    prose, _, arguments = (ast.get_docstring(own) or "").partition("\n\nArgs:\n")
    yield from (f"## {name}", prose)
    body = [node for each in (own, *bases) if each.name != "Component" for node in each.body]
    methods = [node for node in body if isinstance(node, ast.FunctionDef)]
    start = next((method for method in methods if method.name == "__init__"), None)
    if rows := list(_arguments(start, arguments) if start else _fields(body)):
        yield "\n".join(["| Argument | Type | Default | Means |", "|---|---|---|---|", *rows])
    documented = {m.name: m for m in reversed(methods) if ast.get_docstring(m) and not m.name.startswith("_")}
    if documented:
        yield "\n".join(_method(method) for _, method in sorted(documented.items()))


def _definition(exported: type) -> ast.ClassDef:
    (found,) = ast.parse(inspect.getsource(exported)).body
    assert isinstance(found, ast.ClassDef)
    return found


def _arguments(start: ast.FunctionDef, described: str) -> Iterator[str]:
    meanings = dict(re.findall(r"^(\w+): (.*(?:\n .*)*)", textwrap.dedent(described), re.M))
    for argument, default in zip(start.args.kwonlyargs, start.args.kw_defaults, strict=True):
        yield _row(argument.arg, argument.annotation, default, meanings.get(argument.arg, ""))


def _fields(body: list[ast.stmt]) -> Iterator[str]:
    for node, after in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) != "_":
            meaning = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
            yield _row(name, node.annotation, node.value, meaning)


def _row(name: str, type: ast.expr | None, default: ast.expr | None, meaning: str) -> str:
    made = re.sub(r"^field\(default_factory=(?:lambda: (.*)|(\w+))\)$", _made, ast.unparse(default)) if default else ""
    cells = [f"`{name}`", f"`{ast.unparse(type)}`" if type else "", f"`{made}`" if made else "Required", meaning]
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _made(factory: re.Match[str]) -> str:
    return factory[1] or f"{factory[2]}()"


def _method(method: ast.FunctionDef) -> str:
    names = [each.arg for each in method.args.args[1:]] + [f"{each.arg}=" for each in method.args.kwonlyargs]
    is_property = any("property" in ast.unparse(each) for each in method.decorator_list)
    call = "" if is_property else f"({', '.join(names) or ('...' if method.args.vararg else '')})"
    return f"- `{method.name}{call}`: {' '.join((ast.get_docstring(method) or '').split())}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
