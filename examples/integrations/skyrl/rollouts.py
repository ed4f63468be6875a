"""One batch of rollouts from SkyRL's Harbor generator, in Ray actors, with no training.

It checks a set of tasks, a model server and DSec together, and prints what the trainer would get.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import yaml


@dataclass
class ModelServer:
    """As much of SkyRL's inference client as the generator uses, for a vLLM that is running."""

    url: str

    def get_endpoint_url(self) -> str:
        return self.url

    async def finish_session(self, session_id: str) -> None:
        """Only SkyRL's own router tracks sessions."""


class Worker:
    """It imports SkyRL itself, since that is slow and the driver has no use for it."""

    def __init__(self, trial_config: Any, model_url: str, model: str) -> None:
        from skyrl.integration.harbor.harbor_generator import HarborGenerator
        from skyrl.train.config import GeneratorConfig

        config = GeneratorConfig(step_wise_trajectories=True, merge_stepwise_output=True)
        config.inference_engine.served_model_name = model
        length = trial_config["agent"]["kwargs"]["model_info"]["max_input_tokens"]
        self._generator = HarborGenerator(
            config, trial_config, ModelServer(model_url), tokenizer=None, max_seq_len=length
        )

    async def roll_out(self, paths: list[str], share: slice, samples: int) -> list[dict[str, Any]]:
        from skyrl.integration.harbor.dataset import HarborTaskDataset
        from skyrl.train.generators.base import TrajectoryID

        tasks = sorted(map(str, HarborTaskDataset(paths).get_task_paths()))[share]
        ids = [TrajectoryID(task, sample) for task in tasks for sample in range(samples)]
        batch = {"prompts": [each.instance_id for each in ids], "trajectory_ids": ids}
        output = await self._generator.generate(batch, disable_tqdm=True)
        steps = zip(output["trajectory_ids"], output["rewards"], output["loss_masks"], strict=True)
        rows: dict[tuple[str, int], dict[str, Any]] = {}
        for id, reward, mask in steps:
            start = {"task": Path(id.instance_id).name, "reward": 0.0, "trained_tokens": 0}
            row = rows.setdefault((id.instance_id, id.repetition_id), start)
            row["reward"] += reward
            row["trained_tokens"] += sum(mask)
        return list(rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", help="Harbor tasks, or directories of them")
    parser.add_argument("--model-url", required=True, help="vLLM's address, without /v1")
    parser.add_argument("--model", required=True, help="its served name, which has no slash")
    parser.add_argument("--trial-config", default=Path(__file__).with_name("trial.yaml"))
    parser.add_argument("--samples", type=int, default=4, help="rollouts for each task")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()

    trial_config = yaml.safe_load(Path(options.trial_config).read_text())
    paths = [str(Path(path).resolve()) for path in options.tasks]
    ray.init(include_dashboard=False, log_to_driver=False)
    actor = ray.remote(Worker)
    workers = [
        actor.remote(trial_config, options.model_url, options.model) for _ in range(options.workers)
    ]
    # A task's samples stay together, since SkyRL masks them together.
    batches = [
        worker.roll_out.remote(paths, slice(index, None, len(workers)), options.samples)
        for index, worker in enumerate(workers)
    ]
    for batch in ray.get(batches):
        for row in batch:
            print(json.dumps(row))


if __name__ == "__main__":
    main()
