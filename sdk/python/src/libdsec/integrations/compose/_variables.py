"""`${NAME}` in values, and the files that set variables."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping

from ..._errors import InvalidRequest

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$(?:(?P<dollar>\$)|(?P<bare>{_NAME})|\{{)")
_BRACE = re.compile(r"\$[${]|[{}]")
_BRACED = re.compile(rf"({_NAME})(?:(:?)([-+?])(.*))?", re.DOTALL)
_ASSIGNMENT = re.compile(
    r"""[ \t]*(?:export[ \t]+)?(?P<name>[\w.\-\[\]]+)[ \t]*
        (?:[=:][ \t]*(?:'(?P<single>[^']*)'|"(?P<double>(?:\\.|[^"\\])*)"|(?P<plain>[^\n]*)))?
        [ \t]*(?:\#[^\n]*)?(?:\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"[ \t]*(?:#[^\n]*)?(?:\n|\Z)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$$"}
_MOST_CHARACTERS = 64 << 20
_MOST_LEVELS = 64


class Budget:
    """Bounds many expansions together, since each can repeat those before it."""

    def __init__(self) -> None:
        self._left = _MOST_CHARACTERS

    def spend(self, piece: str) -> str:
        self._left -= len(piece)
        if self._left < 0:
            raise InvalidRequest(f"variables expand to more than {_MOST_CHARACTERS:,} characters")
        return piece


def interpolate(text: str, variables: Mapping[str, str], budget: Budget) -> str:
    """An unset variable is empty, and `$$` is a dollar sign."""
    pieces = []
    position = 0
    while found := _REFERENCE.search(text, position):
        pieces.append(budget.spend(text[position : found.start()]))
        position = found.end()
        if found["dollar"]:
            pieces.append(budget.spend("$"))
        elif found["bare"]:
            pieces.append(budget.spend(variables.get(found["bare"], "")))
        else:
            end = _closing_brace(text, position)
            pieces.append(budget.spend(_expand(text[position:end], variables, budget)))
            position = end + 1
    return "".join([*pieces, budget.spend(text[position:])]) if pieces else text


def _closing_brace(text: str, start: int) -> int:
    """Refuses deep nesting in the outermost scan, since each level scans again and recurses."""
    plain_braces = [0]  # for each open `${`, how many `{` are open directly inside it
    for brace in _BRACE.finditer(text, start):
        if brace[0] == "${":
            plain_braces.append(0)
            if len(plain_braces) > _MOST_LEVELS:
                raise InvalidRequest(f"variables are nested more than {_MOST_LEVELS} levels deep")
        elif brace[0] == "{":
            plain_braces[-1] += 1
        elif brace[0] == "}" and plain_braces[-1]:
            plain_braces[-1] -= 1
        elif brace[0] == "}":
            plain_braces.pop()
            if not plain_braces:
                return brace.start()
    raise InvalidRequest(f"a ${{ is never closed in {text!r}")


def _expand(expression: str, variables: Mapping[str, str], budget: Budget) -> str:
    if not (parts := _BRACED.fullmatch(expression)):
        raise InvalidRequest(f"${{{expression}}} is not a variable; write $$ for a dollar sign")
    name, colon, operator, word = parts.groups()
    value = variables.get(name, "")
    is_set = bool(value) if colon else name in variables
    if operator == "+":
        return interpolate(word, variables, budget) if is_set else ""
    if is_set or operator is None:
        return value
    if operator == "-":
        return interpolate(word, variables, budget)
    raise InvalidRequest(f"the variable {name} is required: {interpolate(word, variables, budget)}")


def parse_env_file(text: str, variables: Mapping[str, str], budget: Budget) -> dict[str, str]:
    """A value may use `variables` and earlier lines. A name alone is taken from `variables`."""
    text = text.replace("\r\n", "\n")
    found: dict[str, str] = {}
    known = ChainMap(dict(variables), found)
    position = 0
    while position < len(text):
        if blank := _BLANK.match(text, position):
            position = blank.end()
            continue
        if not (line := _ASSIGNMENT.match(text, position)):
            number = text.count("\n", 0, position) + 1
            raise InvalidRequest(f"line {number} is not NAME=VALUE")
        position = line.end()
        if (value := _value_of(line, known, budget)) is not None:
            found[line["name"]] = value
    return found


def _value_of(line: re.Match[str], variables: Mapping[str, str], budget: Budget) -> str | None:
    if line["single"] is not None:
        return line["single"]
    if line["double"] is not None:
        unescaped = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), line["double"])
        return interpolate(unescaped, variables, budget)
    if line["plain"] is not None:
        return interpolate(line["plain"].split(" #")[0].strip(), variables, budget)
    return variables.get(line["name"])
