"""The agent loop. It runs in a sandbox of its own, and knows nothing of trainers."""

from libdsec.sync import Worker

worker = Worker()
task = worker.input()
with worker.client.run_container(task["image"]) as agent:
    for turn in range(task["turns"]):
        # While no trainer serves the model, this waits.
        command = worker.post("model", "/act", {"turn": turn})
        agent.run_shell(command, check=True)
    worker.finish(agent.read_file("/turns").decode().split())
