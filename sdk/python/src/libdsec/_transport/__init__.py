"""All of the SDK's HTTP. The rest of the package sees only these names."""

from .transport import Exchange, Transport

__all__ = ["Exchange", "Transport"]
