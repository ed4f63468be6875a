"""Tasks for `inspect eval`, whose mock model makes one tool call and repeats what it gets."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageTool, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import ComposeConfig, ComposeService


def answer(messages, *_):
    if isinstance(messages[-1], ChatMessageTool):
        output = ModelOutput.from_content("mockllm", messages[-1].text)
    elif messages[-1].text.startswith("/"):
        arguments = {"command": "view", "path": messages[-1].text}
        output = ModelOutput.for_tool_call("mockllm", "text_editor", arguments)
    else:
        output = ModelOutput.for_tool_call("mockllm", "bash", {"command": messages[-1].text})
    output.usage = ModelUsage()
    return output


def task_of(*samples):
    return Task(
        dataset=list(samples),
        solver=[use_tools(bash(), text_editor()), generate()],
        scorer=includes(),
        model=get_model("mockllm/model", custom_outputs=answer),
        fail_on_error=False,
    )


@task
def kinds(image, dockerfile):
    on_image = ("dsec", image)
    services = {
        "default": ComposeService(image=image, network_mode="none"),
        "online": ComposeService(image=image),
    }
    return task_of(
        Sample(
            "cat given made",
            id="image",
            target="a file, a script",
            sandbox=on_image,
            files={"given": "a file, "},
            setup="#!/bin/sh\necho a script >made",
        ),
        Sample("cat built", id="dockerfile", target="by RUN", sandbox=("dsec", dockerfile)),
        Sample("echo wrong; exit 3", id="failed", target="right", sandbox=on_image),
        Sample("touch /evict-me; sleep 1000", id="fault", target="any", sandbox=on_image),
        Sample(
            "mkfifo /tmp/go; touch /cut-me; read </tmp/go; false",
            id="gateway",
            target="any",
            sandbox=("dsec", ComposeConfig(services=services)),
        ),
    )


@task
def editor(image):
    return task_of(Sample("/etc/passwd", target="root:x:0:0", sandbox=("dsec", image)))
