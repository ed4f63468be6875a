"""The names that users' programs may rely on, a line each, as the product now has them."""

import ast
import dataclasses
import functools
import inspect
import re
import subprocess
from pathlib import Path

import libdsec
import libdsec.sync
from support.raw_api import openapi, operations
from support.server import BINARY, REPOSITORY

_HELP = ("-h", "--help")


@functools.cache
def help_by_command(*path):
    text = subprocess.check_output([BINARY, *path, "--help"], text=True)
    found = {path: text}
    if re.search(r"^Usage: [a-z -]+ COMMAND$", text, re.MULTILINE):
        for name in re.findall(r"^  ([a-z][a-z-]*)  ", text.partition("\nOptions:")[0], re.M):
            found |= help_by_command(*path, name)
    return found


def of_cli():
    for path, text in help_by_command().items():
        command = " ".join(["dsec", *path])
        yield command
        for names in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", text, re.MULTILINE):
            yield from (f"{command} {name}" for name in names.split(", ") if name not in _HELP)


def of_settings():
    table = ""
    for line in (REPOSITORY / "docs/settings.md").read_text().splitlines():
        if heading := re.fullmatch(r"#+ `\[(.*)\]`", line):
            table = f"{heading[1]}."
        elif row := re.match(r"\| `(\w+)`", line):
            yield table + row[1]


def of_metrics():
    return re.findall(r"`(dsec_\w+)`", (REPOSITORY / "docs/operations.md").read_text())


def _in_schema(name, schema):
    yield from (f"{name} = {value}" for value in schema.get("enum", []) if value is not None)
    for field, inner in schema.get("properties", {}).items():
        yield f"{name}.{field}"
        yield from _in_schema(f"{name}.{field}", inner.get("items", inner))


def of_api():
    for (method, path), operation in operations().items():
        yield f"{method} {path}"
        queried = (each["name"] for each in operation["parameters"] if each["in"] == "query")
        yield from (f"{method} {path}?{name}" for name in queried)
    for name, schema in openapi()["components"]["schemas"].items():
        yield from _in_schema(name, schema)


def _parameters_of(name, function):
    """With the place of each that may be given by it."""
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.name not in ("self", "cls")]
    for place, each in enumerate(named):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"
        elif each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({place}: {each.name})"


def _in_object(name, value):
    yield name
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from _parameters_of(name, value)
    if not inspect.isclass(value):
        return
    ours = [each for each in value.__mro__ if each.__module__.startswith("libdsec")]
    members = {member for each in ours for member in (*vars(each), *inspect.get_annotations(each))}
    for member in members:
        if not member.startswith("_"):
            found = getattr(value, member, None)
            yield from _in_object(f"{name}.{member}", None if inspect.isclass(found) else found)
    # The server's replies and the handles are made by the SDK alone.
    is_for_users = name.startswith("libdsec.DSec") or name.endswith(("Rules", "Rule", "Quota"))
    if (is_for_users and dataclasses.is_dataclass(value)) or name.endswith("DSecClient"):
        yield from _parameters_of(name, value)


def of_sdk():
    for name in libdsec.__all__:
        yield from _in_object(f"libdsec.{name}", getattr(libdsec, name))
    # Another test keeps their members the same.
    yield from (f"libdsec.sync.{name}" for name in libdsec.sync.__all__)
    # These cannot be imported without their tools.
    for file in Path(libdsec.__file__).parent.glob("integrations/*/__init__.py"):
        for statement in ast.parse(file.read_text()).body:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "__all__":
                package = f"libdsec.integrations.{file.parent.name}"
                yield from (f"{package}.{name}" for name in ast.literal_eval(statement.value))
