"""verl's tool loop, with one sandbox around the whole of it."""

from __future__ import annotations

import functools
import logging
from collections.abc import Mapping
from typing import Any

from omegaconf import OmegaConf
from verl.experimental.agent_loop.agent_loop import AgentLoopOutput
from verl.experimental.agent_loop.tool_agent_loop import AgentData, AgentState, ToolAgentLoop

from libdsec import DSecClient, DSecError, SandboxGone

from ._rollout import Rollout, current_rollout
from ._task import task_from

_logger = logging.getLogger(__name__)

# verl makes a loop for each rollout. They share the process's connections.
_shared_client = functools.cache(DSecClient)


class DSecAgentLoop(ToolAgentLoop):
    """Makes a sandbox for the rollout's `DSecTool`s, grades it, and removes it.

    verl's own loop creates and releases a tool around each call, and turns every error into text
    for the model. `task` holds the defaults for each row's `extra_info["dsec"]`.
    """

    def __init__(self, *args: Any, task: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        defaults: Any = (
            OmegaConf.to_container(task, resolve=True) if OmegaConf.is_config(task) else task
        )
        self._defaults: Mapping[str, Any] = defaults or {}

    async def run(self, sampling_params: dict[str, Any], **kwargs: Any) -> AgentLoopOutput:
        task = task_from(self._defaults, (kwargs.get("extra_info") or {}).get("dsec"))
        rollout = Rollout(_shared_client(), task)
        token = current_rollout.set(rollout)
        try:
            output = await super().run(sampling_params, **kwargs)
            output.reward_score = await rollout.grade()
        finally:
            current_rollout.reset(token)
            await rollout.close()

        error = rollout.error
        if error is not None and not rollout.model_is_to_blame:
            # The v1 trainer leaves out a session that raises, even from its group's baseline.
            # Under the others an exception would end the training.
            is_v1_session = "session_id" in kwargs and self.config.trainer.use_v1
            if is_v1_session or not _is_mishap(error):
                raise error
            _logger.warning("a rollout is masked: %s", error)
            output.response_mask = [0] * len(output.response_mask)
        output.extra_fields["dsec_sandbox_id"] = rollout.sandbox.id if rollout.sandbox else None
        output.extra_fields["dsec_error"] = None if error is None else repr(error)
        return output

    async def _handle_processing_tools_state(self, agent_data: AgentData) -> AgentState:
        state = await super()._handle_processing_tools_state(agent_data)
        return state if current_rollout.get().error is None else AgentState.TERMINATED


def _is_mishap(error: Exception) -> bool:
    """As opposed to a mistake in the task or the settings, which masking would hide."""
    return isinstance(error, SandboxGone) or (
        isinstance(error, DSecError) and error.cause == "platform"
    )
