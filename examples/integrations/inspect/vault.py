"""An ordinary Inspect task, written for Docker: the model must fetch a code from another host."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageTool,
    Model,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash

URL = "http://vault:8000/code.txt"
FETCH = f"python3 -c \"import urllib.request as r; print(r.urlopen('{URL}').read().decode())\""


def scripted_model() -> Model:
    """Inspect's mock model, so that this needs no key. It calls the tool and repeats its output."""

    def answer(messages: list[ChatMessage], *_: object) -> ModelOutput:
        if isinstance(messages[-1], ChatMessageTool):
            output = ModelOutput.from_content("mockllm", messages[-1].text)
        else:
            output = ModelOutput.for_tool_call("mockllm", "bash", {"command": FETCH})
        output.usage = ModelUsage()  # Or else it would download a tokenizer, to count.
        return output

    return get_model("mockllm/model", custom_outputs=answer)


@task
def vault() -> Task:
    return Task(
        dataset=[
            Sample(f"Fetch {URL} and say what it holds.", target=code, metadata={"code": code})
            for code in ("amber-41", "cobalt-7", "sienna-93")
        ],
        solver=[use_tools(bash(timeout=120)), generate()],
        scorer=includes(),
        sandbox=("docker", "compose.yaml"),
        model=scripted_model(),
    )
