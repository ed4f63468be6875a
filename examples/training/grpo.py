"""GRPO on the CPU, with TRL. It may be killed at any moment, and started again.

usage: grpo.py IMAGE JOB FOLDER MODEL STEPS
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import shell_tasks
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, logging
from trl import GRPOConfig, GRPOTrainer

from libdsec.sync import DSecClient

ROLLOUTS, ROLLOUTS_PER_PROMPT = 32, 8
TRAINED_LAYERS = 10  # The last ones. The others would only slow each step.

image, job_name, folder, model_name, steps = sys.argv[1:]
checkpoints = Path(folder, "checkpoints")

logging.disable_progress_bar()
tokenizer = AutoTokenizer.from_pretrained(model_name)
tokenizer.eos_token = tokenizer.tokenize("\n")[0]  # A command ends with its line.
model = AutoModelForCausalLM.from_pretrained(model_name, dtype="float32")
model.requires_grad_(False)
model.base_model.layers[-TRAINED_LAYERS:].requires_grad_(True)

settings = GRPOConfig(
    output_dir=str(checkpoints),
    max_steps=int(steps),
    learning_rate=5e-5,
    lr_scheduler_type="constant",
    per_device_train_batch_size=ROLLOUTS,
    num_generations=ROLLOUTS_PER_PROMPT,
    max_completion_length=10,
    temperature=0.8,
    save_steps=2,
    save_total_limit=2,
    use_cpu=True,
    bf16="bf16" in Path("/proc/cpuinfo").read_text(),
    activation_checkpointing=False,
    logging_strategy="no",
    disable_tqdm=True,
    report_to="none",
)


def last_whole_checkpoint() -> str | None:
    """A kill can cut one short. This file is written last."""
    whole = [path for path in checkpoints.glob("*/trainer_state.json") if path.stat().st_size]
    return str(max(whole, key=lambda path: path.stat().st_mtime).parent) if whole else None


def reward(completions: list[str], solution: list[str], **batch: Any) -> list[float]:
    commands = [text.partition("\n")[0].strip() for text in completions]
    rewards = rollouts.score(commands, solution)
    step, mean = batch["trainer_state"].global_step + 1, sum(rewards) / len(rewards)
    with open(Path(folder, "rewards.jsonl"), "a") as log:
        print(json.dumps({"time": time.time(), "step": step, "reward": mean}), file=log)
    print(f"step {step}: reward {mean:.2f}; for {solution[0]!r} it tried {commands[0]!r}")
    return rewards


client = DSecClient()
job = client.job(job_name)
with job.lease(ttl=5, grace=3600):
    rollouts = shell_tasks.Rollouts(client, image, job_name, ROLLOUTS)
    print(f"this trainer found {rollouts.inherited} sandboxes ready")
    GRPOTrainer(
        model,
        reward_funcs=reward,
        args=settings,
        train_dataset=Dataset.from_list(shell_tasks.problems()),
        processing_class=tokenizer,
    ).train(resume_from_checkpoint=last_whole_checkpoint())
