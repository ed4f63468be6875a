"""Gathers the pages of a list of sandboxes."""

from __future__ import annotations

from ._encoding import with_query
from ._errors import InvalidRequest, warn_the_caller
from ._transport import Transport

_PAGE_ITEMS = "1000"


async def list_ids(transport: Transport, filters: list[tuple[str, object]]) -> list[str]:
    """Oldest first, which the pages are not."""
    created: dict[str, float] = {}
    unanswered: set[str] = set()
    paging = {"limit": _PAGE_ITEMS}
    while True:
        route = with_query("/v1/sandboxes", [*filters, *paging.items()])
        try:
            page = await transport.call("GET", route)
        except InvalidRequest as error:
            if not (paging and "unknown parameter" in str(error) and "limit" in str(error)):
                raise
            paging = {}  # An older server has no pages.
            continue
        created.update((item["id"], item["created_at"]) for item in page["items"])
        unanswered.update(page.get("unanswered") or ())
        if page.get("next") is None:
            break
        paging["after"] = page["next"]
    if unanswered:
        nodes = ", ".join(sorted(unanswered))
        warn_the_caller(f"the list lacks the sandboxes of nodes that did not answer: {nodes}")
    return sorted(created, key=created.__getitem__)
