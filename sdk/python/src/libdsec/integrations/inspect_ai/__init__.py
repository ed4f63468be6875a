"""Inspect's sandbox type "dsec". Inspect imports this through the SDK's entry point."""

from ._environment import DSecSandboxEnvironment

__all__ = ["DSecSandboxEnvironment"]
