"""All of the SDK's HTTP. The rest of the package sees only these names."""

from .exchange import Exchange
from .transport import DEFAULT_RETRY_SECONDS, Transport

__all__ = ["DEFAULT_RETRY_SECONDS", "Exchange", "Transport"]
