"""usage: drive.py FOLDER. Plays FOLDER/plan.json on one Ray, and writes FOLDER/report.json."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ray
import transfer_queue
from omegaconf import OmegaConf
from scripted_model import save_model
from slime_steps import SlimeActor

QUEUE = {"backend": {"SimpleStorage": {"num_data_storage_units": 1}}}


def start_ray(folder):
    while not ray.is_initialized():
        try:
            ray.init(
                address="local",
                num_cpus=4,
                num_gpus=0,
                include_dashboard=False,
                object_store_memory=100 << 20,
                _node_ip_address="127.0.0.1",
                _temp_dir=str(folder / "ray"),
            )
        except Exception as error:
            # Ray gives its node 30 seconds, which no setting changes and a busy machine may miss.
            if "timed out during startup" not in str(error):
                raise


def main(folder):
    plan = json.loads((folder / "plan.json").read_text())
    save_model(folder / "model")
    start_ray(folder)
    actor = ray.remote(SlimeActor).remote()
    slime = actor.roll_out.remote(folder, Path("../slime/tasks.jsonl").resolve(), plan["slime"])

    # Each process takes seconds to import torch, so they all start early.
    with ThreadPoolExecutor() as pool:
        queue = pool.submit(transfer_queue.init, OmegaConf.create(QUEUE))
        from verl_steps import VerlSteps

        steps = VerlSteps(folder)
        manager = steps.start_v1(plan["v1"]["scripts"])
        report = {"legacy": steps.legacy(**plan["legacy"])}
        queue.result()
    report["v1"] = steps.v1(manager, plan["v1"]["files"])
    (folder / "report.json").write_text(json.dumps(report | {"slime": ray.get(slime)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
