"""Answers each line with a call in a new process, so that no connection outlasts its call."""

import asyncio
import importlib
import inspect
import json
import os
import signal
import sys
import traceback

import e2b  # noqa: F401

# Under pytest's own limit, so that a call that hangs is not taken for the answer to the next.
PATIENCE = 170


def answer(env, function, arguments):
    os.environ.update(env)
    module, name = function.split(".")
    try:
        value = getattr(importlib.import_module(module), name)(*arguments)
        return {"value": asyncio.run(value) if inspect.iscoroutine(value) else value}
    except Exception:
        return {"failure": traceback.format_exc()}


for line in sys.stdin:
    if (child := os.fork()) == 0:
        signal.alarm(PATIENCE)
        print(json.dumps(answer(*json.loads(line))), flush=True)
        os._exit(0)
    if status := os.waitpid(child, 0)[1]:
        print(json.dumps({"failure": f"the call ended with the status {status}"}), flush=True)
