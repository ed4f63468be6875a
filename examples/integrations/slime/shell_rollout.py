"""A multi-turn rollout for slime: `--custom-generate-function-path shell_rollout.generate`."""

import functools
import re
from argparse import Namespace
from typing import Any

import aiohttp
from transformers import AutoTokenizer

from libdsec import DSecError, InvalidRequest, SandboxGone
from libdsec.integrations.slime import DSecSandbox, mask_sample, model_is_to_blame

INSTRUCTIONS = "To run a command, write <shell>COMMAND</shell>. Write none when you are done."
COMMAND = re.compile(r"<shell>(.*?)</shell>", re.DOTALL)
MAX_TURNS = 20
MAX_OUTPUT_CHARACTERS = 4000

load_tokenizer: Any = functools.cache(AutoTokenizer.from_pretrained)


async def generate(args: Namespace, sample: Any, sampling_params: dict[str, Any]) -> Any:
    task = sample.metadata
    conversation = Conversation(args, sample, sampling_params)
    try:
        async with DSecSandbox(task["image"], workdir=task["workdir"], timeout=None) as box:
            for path, content in task["files"].items():
                await box.write_file(path, content)
            await box.sandbox.set_baseline()
            for _ in range(MAX_TURNS):
                if (command := COMMAND.search(await conversation.model_turn())) is None:
                    break
                conversation.observe(await run(box, command[1]))
            graded = await box.sandbox.grade(
                task["eval_cmd"], files=task["eval_files"], timeout=600
            )
            sample.reward = float(graded.result.ok)
    except DSecError as error:
        if model_is_to_blame(error):
            sample.reward = 0.0
        elif error.cause == "platform" or isinstance(error, SandboxGone):
            mask_sample(sample, error)
        else:
            raise  # A mistake in the task or the settings, which masking would hide.
    return sample


async def run(box: DSecSandbox, command: str) -> str:
    try:
        code, stdout, stderr = await box.exec(command, idempotent=False)
    except InvalidRequest as error:  # Such as a NUL byte in the command.
        return f"[error: {error}]"
    return f"{(stdout + stderr)[-MAX_OUTPUT_CHARACTERS:]}[exit code {code}]"


class Conversation:
    """Keeps the sample's tokens as the model made them, and trains on those alone."""

    def __init__(self, args: Namespace, sample: Any, sampling_params: dict[str, Any]) -> None:
        self._url = f"http://{args.sglang_router_ip}:{args.sglang_router_port}/generate"
        self._tokenizer = load_tokenizer(args.hf_checkpoint)
        self._sample = sample
        self._sampling_params = sampling_params
        messages = [{"role": "user", "content": f"{sample.prompt}\n\n{INSTRUCTIONS}"}]
        sample.tokens = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )
        sample.response, sample.response_length = "", 0
        sample.loss_mask, sample.rollout_log_probs = [], []

    async def model_turn(self) -> str:
        """Empty once the response is as long as it may be."""
        sample = self._sample
        if self._room() == 0:
            sample.status = sample.Status.TRUNCATED
            return ""
        request = {
            "input_ids": sample.tokens,
            "sampling_params": {**self._sampling_params, "max_new_tokens": self._room()},
            "return_logprob": True,
        }
        async with aiohttp.request(
            "POST", self._url, json=request, raise_for_status=True, timeout=aiohttp.ClientTimeout()
        ) as response:
            reply = await response.json()
        scored = reply["meta_info"]["output_token_logprobs"]
        self._append([each[1] for each in scored], [each[0] for each in scored], mask=1)
        ending = reply["meta_info"]["finish_reason"]["type"]
        statuses = {"stop": "COMPLETED", "length": "TRUNCATED", "abort": "ABORTED"}
        sample.status = sample.Status[statuses[ending]]
        return str(reply["text"]) if ending == "stop" else ""

    def observe(self, output: str) -> None:
        # ChatML, as Qwen's models use it.
        text = f"\n<|im_start|>user\n{output}<|im_end|>\n<|im_start|>assistant\n"
        tokens = self._tokenizer.encode(text, add_special_tokens=False)[: self._room()]
        self._append(tokens, [0.0] * len(tokens), mask=0)

    def _room(self) -> int:
        return int(self._sampling_params["max_new_tokens"] - self._sample.response_length)

    def _append(self, tokens: list[int], log_probs: list[float], mask: int) -> None:
        sample = self._sample
        sample.tokens += tokens
        sample.response += self._tokenizer.decode(tokens)
        sample.response_length += len(tokens)
        sample.loss_mask += [mask] * len(tokens)
        sample.rollout_log_probs += log_probs
