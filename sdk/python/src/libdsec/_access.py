"""Projects, principals, tokens and the audit log."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ._encoding import escape, items_of, to_json, without_unset
from ._errors import InvalidRequest
from ._pickles import Growing
from ._results import record_from
from ._transport import Transport

Right = Literal["run", "images", "network", "manage"]

_MONTH_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Quota:
    """For a project and all within it together. None leaves only the bounds of those around it."""

    sandboxes: int | None = None
    cpu_cores: float | None = None  # the sum of the sandboxes' limits
    memory_mb: int | None = None  # likewise
    creates_per_second: float | None = None


@dataclass(frozen=True)
class ProjectUsage:
    sandboxes: int
    cpu_cores: float
    memory_mb: int


@dataclass(frozen=True)
class ProjectInfo(Growing):
    name: str
    rights: list[Right]  # the most that its principals, and those within it, have
    quota: Quota
    usage: ProjectUsage  # with the projects within it
    pools: list[str] = field(default_factory=list)  # of nodes that it may use; empty: inherited


@dataclass(frozen=True)
class PrincipalInfo:
    name: str
    rights: list[Right]


@dataclass(frozen=True)
class TokenInfo:
    id: str
    principal: str
    issued_by: str | None  # a token's id; None for the admin token
    created_at: float
    expires_at: float | None
    secret: str | None = field(repr=False)  # the token itself, and only as it is issued


@dataclass(frozen=True)
class Identity:
    principal: str
    project: str
    rights: list[Right]
    token: str | None  # its id
    expires_at: float | None


@dataclass(frozen=True)
class AuditEntry:
    number: int
    at: float
    principal: str
    token: str | None
    action: str
    project: str
    subject: str
    detail: str  # what it became, as JSON
    refusal: str | None


class Access:
    """Listings cover the client's project and those within it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def identity(self) -> Identity:
        return record_from(Identity, await self._transport.call("GET", "/v1/identity"))

    async def set_project(
        self,
        name: str,
        *,
        rights: Iterable[Right] | None = None,
        quota: Quota | None = None,
        pools: Iterable[str] | None = None,
    ) -> ProjectInfo:
        """Makes or changes it. What is not given stays, and a new one gets the caller's rights.

        Only the operator may give `pools`, the pools of nodes that it may use. With [] it inherits.
        """
        if not isinstance(quota, (Quota, type(None))):
            raise InvalidRequest(f"quota must be a Quota, not {quota!r}")
        body = _rights_field(rights) | without_unset({"quota": quota and dataclasses.asdict(quota)})
        if pools is not None:
            body["pools"] = items_of("pools", pools)
        route = f"/v1/projects/{escape('name', name)}"
        return _project_from(
            await self._transport.call("PUT", route, to_json(body), repeatable=True)
        )

    async def projects(self) -> list[ProjectInfo]:
        return [_project_from(item) for item in await self._items("/v1/projects")]

    async def remove_project(self, name: str) -> None:
        """With its principals. It must have no subprojects, sandboxes or images."""
        await self._transport.call("DELETE", f"/v1/projects/{escape('name', name)}")

    async def set_principal(
        self, name: str, *, rights: Iterable[Right] | None = None
    ) -> PrincipalInfo:
        """Makes or changes "PROJECT:NAME". A new one has only `run` unless more is given."""
        route, body = f"/v1/principals/{escape('name', name)}", to_json(_rights_field(rights))
        return record_from(
            PrincipalInfo, await self._transport.call("PUT", route, body, repeatable=True)
        )

    async def principals(self) -> list[PrincipalInfo]:
        return [record_from(PrincipalInfo, item) for item in await self._items("/v1/principals")]

    async def remove_principal(self, name: str) -> None:
        """With its tokens."""
        await self._transport.call("DELETE", f"/v1/principals/{escape('name', name)}")

    async def issue_token(self, principal: str, *, ttl: float | None = _MONTH_SECONDS) -> TokenInfo:
        """Its `secret` is shown only now. It never outlasts the caller's, nor allows more."""
        body = to_json({"principal": principal, "ttl": ttl})
        return record_from(TokenInfo, await self._transport.call("POST", "/v1/tokens", body))

    async def tokens(self) -> list[TokenInfo]:
        return [record_from(TokenInfo, item) for item in await self._items("/v1/tokens")]

    async def revoke_token(self, id: str) -> None:
        """With all that it has issued or signed."""
        await self._transport.call("DELETE", f"/v1/tokens/{escape('id', id)}")

    async def audit_log(self, *, after: int = 0) -> list[AuditEntry]:
        """The changes and refusals that are numbered above `after`."""
        entries: list[AuditEntry] = []
        while True:
            page = await self._transport.call("GET", f"/v1/audit-log?after={int(after)}")
            entries += (record_from(AuditEntry, item) for item in page["items"])
            if not page["more"]:
                return entries
            after = page["next"]

    async def _items(self, route: str) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = (await self._transport.call("GET", route))["items"]
        return items


def _rights_field(rights: Iterable[Right] | None) -> dict[str, object]:
    return {} if rights is None else {"rights": items_of("rights", rights)}


def _project_from(data: dict[str, Any]) -> ProjectInfo:
    quota, usage = record_from(Quota, data["quota"]), record_from(ProjectUsage, data["usage"])
    return record_from(ProjectInfo, data, quota=quota, usage=usage)
