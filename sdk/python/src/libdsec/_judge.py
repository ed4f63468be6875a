"""One program against many cases."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._encoding import bytes_member, to_json
from ._errors import InvalidRequest, NotFound
from ._fncall import RunResult, call_until_cancelled, run_result_from
from ._transport import Transport

Compare = Literal["tokens", "exact", "float"]
Verdict = Literal[
    "accepted",
    "wrong_answer",
    "time_limit_exceeded",
    "memory_limit_exceeded",
    "output_limit_exceeded",
    "runtime_error",
    "compile_error",
    "checker_error",
    "skipped",
]

_PART_BYTES = 32 << 20
_PART_CASES = 50_000
# A server that restarts, or is short of room, can lose cases again before they are used.
_UPLOADS = 3

_compact = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True)
class Case:
    """Text for stdin and stdout, or a function's list of arguments and its result."""

    input: Any
    expected: Any = ""


AnyCase = Case | tuple[Any, Any] | list[Any] | Mapping[str, Any]


class Cases:
    """Keeps cases encoded, for those that many programs are judged on."""

    def __init__(self, cases: Iterable[AnyCase]) -> None:
        if isinstance(cases, (str, bytes, Mapping, Case)) or not isinstance(cases, Iterable):
            raise InvalidRequest(f"cases must be a list of cases, not a {type(cases).__name__}")
        self._cases = [_case_from(each) for each in cases]
        if not self._cases:
            raise InvalidRequest("there is no case")
        self._encoded: dict[bool, list[tuple[str, bytes]]] = {}

    def __len__(self) -> int:
        return len(self._cases)

    def __iter__(self) -> Iterator[Case]:
        return iter(self._cases)

    def _parts(self, for_function: bool) -> list[tuple[str, bytes]]:
        """Each list that goes to the server, after its digest."""
        if for_function not in self._encoded:
            groups: list[list[bytes]] = [[]]
            size = 0
            for case in self._cases:
                encoded = _encode(case, for_function)
                size += len(encoded)
                if groups[-1] and (size > _PART_BYTES or len(groups[-1]) == _PART_CASES):
                    groups.append([])
                    size = len(encoded)
                groups[-1].append(encoded)
            bodies = [b'{"items":[%b]}' % b",".join(group) for group in groups]
            self._encoded[for_function] = [
                (f"sha256:{hashlib.sha256(body).hexdigest()}", body) for body in bodies
            ]
        return self._encoded[for_function]


def _case_from(given: object) -> Case:
    if isinstance(given, Case):
        return given
    if isinstance(given, (tuple, list)) and len(given) == 2:
        return Case(*given)
    if isinstance(given, Mapping) and "input" in given and given.keys() & {"expected", "output"}:
        return Case(given["input"], given["expected" if "expected" in given else "output"])
    raise InvalidRequest(
        "a case must be a Case, a pair, or a dict with input and expected or output, not "
        + repr(given)[:80]
    )


def _encode(case: Case, for_function: bool) -> bytes:
    given, expected = case.input, case.expected
    if for_function:
        if not isinstance(given, (list, tuple)):
            raise InvalidRequest(f"a function's input is a list of arguments, not {given!r:.80}")
        try:
            given, expected = _compact(given), _compact(expected)
        except (TypeError, ValueError) as error:
            raise InvalidRequest(f"a function's case must fit JSON: {error}") from None
    return to_json({**bytes_member("input", given), **bytes_member("expected", expected)})


@dataclass(frozen=True)
class CaseResult:
    verdict: Verdict
    run: RunResult | None  # None if it was skipped
    message: str  # where the output differs, or what the checker said

    @property
    def ok(self) -> bool:
        return self.verdict == "accepted"


@dataclass(frozen=True)
class JudgeResult:
    verdict: Verdict  # of the compile, or of the first case that failed
    compile: RunResult | None
    cases: list[CaseResult]  # one for each that was given, in order

    @property
    def ok(self) -> bool:
        return self.verdict == "accepted"

    @property
    def passed(self) -> int:
        return sum(case.ok for case in self.cases)


async def judge(transport: Transport, request: dict[str, Any], cases: Cases) -> JudgeResult:
    parts = cases._parts(for_function=request["function"] is not None)
    request = {**request, "cases": [digest for digest, _ in parts]}
    uploads = 0
    while True:
        try:
            reply = await call_until_cancelled(transport, "/v1/judge", request)
            break
        except NotFound as error:
            if uploads == _UPLOADS or not any(digest in str(error) for digest, _ in parts):
                raise
        uploads += 1
        # A cluster sends every part to the node that will judge them, and picks that by the first.
        headers = f"DSec-Cases: {parts[0][0]}\r\n"
        for _, body in parts:
            await transport.call("POST", "/v1/cases", body, repeatable=True, headers=headers)
    results = [
        CaseResult(each["verdict"], run_result_from(each["run"]), each["message"])
        for each in reply["cases"]
    ]
    return JudgeResult(reply["verdict"], run_result_from(reply["compile"]), results)
