"""For verl: an agent loop that gives each rollout one sandbox, and tools that work in it."""

from ._agent_loop import DSecAgentLoop
from ._tools import DSecShellTool, DSecTool

__all__ = ["DSecAgentLoop", "DSecShellTool", "DSecTool"]
