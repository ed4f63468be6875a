"""Tools that work in the sandbox of the rollout that calls them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from verl.tools.base_tool import BaseTool
from verl.tools.schemas import OpenAIFunctionToolSchema, ToolResponse
from verl.utils.rollout_trace import rollout_trace_op

from libdsec import InvalidRequest, Sandbox

from .._transcript import transcript_of
from ._rollout import current_rollout

_SHELL_DEFAULTS = {"timeout": 120, "max_output_bytes": 16384}
_SHELL_SCHEMA = {
    "type": "function",
    "function": {
        "name": "shell",
        "description": "Runs a command in a shell that keeps its state between calls.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string", "description": "The command line."}},
            "required": ["command"],
        },
    },
}


class DSecTool(BaseTool, ABC):
    """The base of tools for `DSecAgentLoop`. A subclass writes `call`."""

    @abstractmethod
    async def call(self, sandbox: Sandbox, parameters: dict[str, Any]) -> str:
        """Gives the text for the model. Let a `DSecError` escape: the loop sorts it by cause."""

    @rollout_trace_op
    async def execute(
        self, instance_id: str, parameters: dict[str, Any], **kwargs: Any
    ) -> tuple[ToolResponse, float, dict[str, Any]]:
        rollout = current_rollout.get(None)
        if rollout is None:
            raise RuntimeError("this tool has a sandbox only under DSecAgentLoop; set agent_name")
        if not isinstance(parameters, dict):
            return ToolResponse(text="[error: the arguments must be a JSON object]"), 0.0, {}
        text = await rollout.use(lambda sandbox: self.call(sandbox, parameters))
        return ToolResponse(text=text), 0.0, {}


class DSecShellTool(DSecTool):
    """Runs `command` in a shell that lasts for the rollout."""

    def __init__(
        self, config: dict[str, Any], tool_schema: OpenAIFunctionToolSchema | None = None
    ) -> None:
        if unknown := sorted(config.keys() - {"type", *_SHELL_DEFAULTS}):
            raise InvalidRequest(f"DSecShellTool has no setting {unknown[0]!r}")
        self._limits: dict[str, Any] = {
            name: config.get(name, default) for name, default in _SHELL_DEFAULTS.items()
        }
        # The server's refusal would be taken for the model's mistake.
        timeout, size = self._limits["timeout"], self._limits["max_output_bytes"]
        if not (isinstance(timeout, (int, float)) and timeout > 0):
            raise InvalidRequest(f"timeout must be a number above 0, not {timeout!r}")
        if not (isinstance(size, int) and 0 < size <= 64 << 20):
            raise InvalidRequest(f"max_output_bytes must be from 1 to 64 MiB, not {size!r}")
        schema = tool_schema or OpenAIFunctionToolSchema.model_validate(_SHELL_SCHEMA)
        super().__init__(config, schema)

    async def call(self, sandbox: Sandbox, parameters: dict[str, Any]) -> str:
        command = parameters.get("command")
        if not isinstance(command, str):
            raise InvalidRequest('"command" must be a string')
        result = await sandbox.run_shell(command, merge_stderr=True, **self._limits)
        return transcript_of(result, self._limits["timeout"])
