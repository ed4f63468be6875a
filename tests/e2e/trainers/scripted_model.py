"""A model that plays scripts, behind the interfaces of verl's client and of SGLang."""

import json
import re

from tokenizers import pre_tokenizers

TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_model(folder):
    """All of a checkpoint but its weights. Each byte is a token."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = {
        "tokenizer_class": "Qwen2Tokenizer",
        "chat_template": TEMPLATE,
        "eos_token": "<|im_end|>",
        "additional_special_tokens": ["<|im_start|>"],
    }
    folder.mkdir()
    (folder / "vocab.json").write_text(json.dumps({c: i for i, c in enumerate(alphabet)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    model = {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]}
    (folder / "config.json").write_text(json.dumps(model))


class ScriptedModel:
    """Each new rollout of a prompt gets that prompt's next script, and says its name in each turn.

    `scripts` maps a prompt to a dict of scripts by name. A script is a list of turns. What the
    model was last shown in each rollout is kept in the folder `seen`, under the script's name.
    """

    def __init__(self, tokenizer, scripts, seen):
        self._tokenizer = tokenizer
        self._waiting = {prompt: list(named) for prompt, named in scripts.items()}
        self._scripts = {name: turns for named in scripts.values() for name, turns in named.items()}
        self._seen = seen
        seen.mkdir()

    def _reply(self, token_ids):
        text = self._tokenizer.decode(token_ids)
        said = re.findall(r"I am (\w+)\.", text)
        name = said[0] if said else next(v for k, v in self._waiting.items() if k in text).pop(0)
        (self._seen / name).write_text(text)
        turn = [*self._scripts[name], "Done."][len(said)]
        if turn is None:
            raise ConnectionError("the inference server has gone")
        reply = f"I am {name}. {turn}<|im_end|>"
        return reply, self._tokenizer.encode(reply)

    async def generate(self, request_id, *, prompt_ids, **_):
        from verl.workers.rollout.replica import TokenOutput

        _, tokens = self._reply(prompt_ids)
        return TokenOutput(token_ids=tokens, log_probs=[-0.5] * len(tokens))

    def sglang_reply(self, request):
        text, tokens = self._reply(request["input_ids"])
        scored = [[-0.5, token, None] for token in tokens]
        meta_info = {"output_token_logprobs": scored, "finish_reason": {"type": "stop"}}
        return {"text": text, "meta_info": meta_info}
