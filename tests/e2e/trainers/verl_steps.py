"""verl's own code from the dataset to the advantages, with the example's settings."""

import asyncio
import re
import uuid
from pathlib import Path

import hydra
import numpy as np
import transfer_queue as tq
from scripted_model import ScriptedModel
from verl.experimental.agent_loop import AgentLoopWorker
from verl.protocol import DataProto
from verl.trainer.ppo.v1 import AgentLoopManagerTQ
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer
from verl.trainer.ppo.v1.utils import compute_advantage_for_multi_trajectories
from verl.utils import hf_tokenizer, tensordict_utils
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn


class VerlSteps:
    def __init__(self, folder):
        self._folder = folder
        overrides = [
            f"actor_rollout_ref.model.path={folder / 'model'}",
            "actor_rollout_ref.rollout.name=vllm",
            "actor_rollout_ref.rollout.agent.num_workers=1",
        ]
        with hydra.initialize_config_dir(str(Path.cwd()), version_base=None):
            self._config = hydra.compose("train", overrides)
        self._tokenizer = hf_tokenizer(str(folder / "model"))

    def _prompts(self, files):
        dataset = RLHFDataset(files, self._tokenizer, self._config.data)
        prompts = collate_fn([dataset[i] for i in range(len(dataset))])
        prompts["uid"] = np.array([str(uuid.uuid4()) for _ in range(len(dataset))], dtype=object)
        return prompts

    def _model(self, name, scripts):
        return ScriptedModel(self._tokenizer, scripts, self._folder / name)

    def _described(self, responses, mask, rewards, **more):
        trained = self._tokenizer.decode(responses[mask.bool()])
        name = re.search(r"I am (\w+)\.", self._tokenizer.decode(responses))[1]
        return name, {"trained": trained, "reward": rewards.sum().item(), **more}

    def start_v1(self, scripts):
        """The default trainer: its workers are Ray actors, and fill a queue."""
        return AgentLoopManagerTQ.create(self._config, self._model("v1", scripts))

    def v1(self, manager, files):
        prompts = tensordict_utils.get_tensordict(self._prompts(files))
        tensordict_utils.assign_non_tensor_data(prompts, "global_steps", 1)
        tags = [{"is_prompt": True, "status": "pending", "global_steps": 1}] * len(prompts)
        tq.kv_batch_put(keys=list(prompts["uid"]), partition_id="train", tags=tags)
        manager.generate_sequences(prompts)

        buffer = ReplayBuffer("sync", self._config.trainer, None, "drop", {}, poll_interval=0.1)
        keys = buffer.sample(global_steps=1, partition_id="train", batch_size=len(prompts))[0].keys
        fields = ["responses", "response_mask", "rm_scores"]
        batch = tq.kv_batch_get(keys, "train", select_fields=fields).to_padded_tensor()
        extras = list(tq.kv_batch_get(keys, "train", select_fields="extra_fields")["extra_fields"])
        batch["token_level_rewards"] = batch["rm_scores"]
        uids = np.array([key.split("_")[0] for key in keys], dtype=object)
        data = DataProto(batch=batch, non_tensor_batch={"uid": uids})
        estimator = self._config.algorithm.adv_estimator
        batch = compute_advantage_for_multi_trajectories(data, keys, estimator).batch
        return dict(
            self._described(
                *(batch[field][i] for field in fields),
                advantage=batch["advantages"][i, 0].item(),
                sandbox=extra["dsec_sandbox_id"],
                error=extra["dsec_error"],
            )
            for i, extra in enumerate(extras)
        )

    def legacy(self, files, scripts):
        """The worker of the other trainers, which must give a row for every rollout."""
        prompts = DataProto.from_single_dict(self._prompts(files))
        prompts = prompts.repeat(self._config.actor_rollout_ref.rollout.n)
        worker = AgentLoopWorker(self._config, self._model("legacy", scripts))
        output = asyncio.run(worker.generate_sequences(prompts))
        fields = ["responses", "response_mask", "rm_scores"]
        return dict(
            self._described(*(output.batch[field][i] for field in fields), error=error)
            for i, error in enumerate(output.non_tensor_batch["dsec_error"])
        )
