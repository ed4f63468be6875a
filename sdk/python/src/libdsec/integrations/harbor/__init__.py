"""Runs Harbor's tasks on DSec: `harbor run --env libdsec.integrations.harbor:DSecEnvironment`."""

from ._environment import DSecEnvironment

__all__ = ["DSecEnvironment"]
