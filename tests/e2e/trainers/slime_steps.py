"""Calls the example's `generate` as slime would. slime itself is not installed."""

import asyncio
import enum
import json
from argparse import Namespace
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from libdsec.integrations.slime import post_process_rewards


@dataclass
class Sample:
    """The part of slime's `Sample` that the integration touches."""

    Status = enum.Enum("Status", "PENDING COMPLETED TRUNCATED ABORTED FAILED")

    group_index: int = 0
    prompt: str = ""
    metadata: dict = field(default_factory=dict)
    tokens: list = field(default_factory=list)
    response: str = ""
    response_length: int = 0
    reward: float | None = None
    loss_mask: list | None = None
    rollout_log_probs: list | None = None
    remove_sample: bool = False
    status: Status = Status.PENDING

    def get_reward_value(self, args):
        return self.reward


def make_args(**more):
    normalisation = {"rewards_normalization": True, "grpo_std_normalization": True}
    return Namespace(**{"advantage_estimator": "grpo", **normalisation, **more})


class SlimeActor:
    async def roll_out(self, folder, tasks_file, scripts):
        from scripted_model import ScriptedModel
        from shell_rollout import generate, load_tokenizer

        tokenizer = load_tokenizer(str(folder / "model"))
        task = json.loads(tasks_file.read_text())
        model = ScriptedModel(tokenizer, {task["prompt"]: scripts}, folder / "slime")

        async def serve(request):
            return web.json_response(model.sglang_reply(await request.json()))

        async with RawTestServer(serve) as router:
            args = make_args(
                hf_checkpoint=str(folder / "model"),
                sglang_router_ip=router.host,
                sglang_router_port=router.port,
            )
            samples = await asyncio.gather(
                *(generate(args, Sample(**task), {"max_new_tokens": 4096}) for _ in scripts)
            )

        described = {}
        for sample, advantage in zip(samples, post_process_rewards(args, samples)[1], strict=True):
            response = sample.tokens[-sample.response_length :]
            rows = zip(response, sample.loss_mask, sample.rollout_log_probs, strict=True)
            described[sample.response.split()[2].rstrip(".")] = {
                "trained": tokenizer.decode([token for token, mask, _ in rows if mask]),
                "reward": sample.reward,
                "advantage": advantage,
                "status": sample.status.name,
                "removed": sample.remove_sample,
                "error": sample.metadata.get("dsec_error"),
            }
        return described
