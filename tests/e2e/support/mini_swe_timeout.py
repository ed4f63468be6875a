"""Run by mini-swe-agent's Python: lets a command time out, and prints what is still running.

A configuration has one timeout for all commands, which a busy machine would make the others miss.
"""

import itertools
import json
import sys
import time

from minisweagent.environments.docker import DockerEnvironment

PATIENCE = 60
SERVER = "sleep 7001"
STUBBORN = "trap '' TERM HUP; sleep 7002 & setsid sleep 7003 & echo started; sleep 7004"
LIST = r"for each in /proc/[0-9]*; do tr '\0' ' ' <$each/cmdline; echo; done 2>/dev/null"


def running(environment):
    lines = environment.execute({"command": LIST})["output"].splitlines()
    return [line.strip() for line in lines if "sleep 700" in line]


environment = DockerEnvironment(image=sys.argv[1], timeout=PATIENCE)
environment.execute({"command": f"{SERVER} >/dev/null 2>&1 &"})
for doublings in itertools.count():  # Until it has had the time to start.
    result = environment.execute({"command": STUBBORN}, timeout=0.5 * 2**doublings)
    if result["output"] or not result["exception_info"]:
        break
deadline = time.monotonic() + PATIENCE
while (left := running(environment)) != [SERVER] and time.monotonic() < deadline:
    time.sleep(0.05)
print(json.dumps({"result": result, "running": left}))
del environment  # Which stops the container.
