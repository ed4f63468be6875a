"""A trainer with a stand-in for its model. It may be killed at any moment, and started again.

usage: trainer.py IMAGE JOB [LAST_TURN]

With LAST_TURN, its model hangs from that turn on.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from libdsec.sync import DSecClient

ROLLOUTS, TURNS = 3, 6
image, name, *rest = sys.argv[1:]
last_turn = int(rest[0]) if rest else TURNS


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        turn = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["turn"]
        if turn >= last_turn:
            print(f"a rollout is at turn {turn}", flush=True)
            threading.Event().wait()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(f"echo {turn} >>/turns").encode())

    def log_message(self, *_: object) -> None:
        pass


model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=model.serve_forever, daemon=True).start()

job = DSecClient().job(name)
with job.lease(ttl=2, grace=600):
    job.set_endpoint("model", f"127.0.0.1:{model.server_port}")
    for number in range(ROLLOUTS):
        # The key makes this do nothing for a rollout that an earlier trainer submitted.
        job.submit(
            image,
            Path(__file__).with_name("worker.py"),
            {"image": image, "turns": TURNS},
            key=f"rollout-{number}",
            network_rules={"model": True},
        )

    while (info := job.info()).workers or info.results:
        for result in job.results(wait=1):
            if not result.ok or result.value != [str(turn) for turn in range(TURNS)]:
                sys.exit(f"a rollout went wrong: {result}")
            print(f"the worker {result.worker[:8]} took {len(result.trajectories[0])} steps")
            job.ack(result.cursor)  # A real trainer does this once its checkpoint has the result.
print(f"{ROLLOUTS} rollouts finished, and no command ran twice")
