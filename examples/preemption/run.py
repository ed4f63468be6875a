"""Kills a trainer in mid-rollout, and finishes with a new one.

usage: run.py IMAGE

IMAGE needs Python 3.10 or later. The server's configuration needs an endpoint for the model:

    [network.endpoints.model]
    within = ["127.0.0.1/32:1024-65535"]
"""

import subprocess
import sys
import time
import uuid
from pathlib import Path

from libdsec.sync import DSecClient

if len(sys.argv) != 2:
    sys.exit(__doc__)
job = DSecClient().job(f"preemption-{uuid.uuid4().hex[:8]}")
trainer = [sys.executable, str(Path(__file__).with_name("trainer.py")), sys.argv[1], job.name]

with subprocess.Popen([*trainer, "3"], stdout=subprocess.PIPE, text=True) as first:
    assert first.stdout is not None
    if not (progress := first.stdout.readline()):
        sys.exit("the first trainer failed")
    first.kill()
print(f"{progress.strip()}, and its trainer is ended by signal {-first.returncode}")

while job.info().lease == "held" or "paused" not in job.info().sandboxes:
    time.sleep(0.1)
print("the job has paused by itself; a new trainer starts", flush=True)
sys.exit(subprocess.run(trainer, check=False).returncode)
