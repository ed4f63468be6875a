"""Runs in the environment of E2B's SDK. For each line it prints the seconds of one sample."""

import sys
import time

from e2b import Sandbox

for line in sys.stdin:
    # As the "shell", `true` is the only program that runs.
    shell = None if line.strip() == "login" else ["true"]
    start = time.perf_counter()
    sandbox = Sandbox.create()
    sandbox.commands.run("true", shell=shell)
    seconds = time.perf_counter() - start
    sandbox.kill()
    print(seconds, flush=True)
