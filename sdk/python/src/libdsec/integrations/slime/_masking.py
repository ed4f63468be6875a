"""Keeps a rollout that the platform lost out of slime's loss, and out of its group's baseline."""

from __future__ import annotations

import statistics
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

_SCALED = ("grpo", "gspo", "cispo")
_CENTRED = (*_SCALED, "reinforce_plus_plus_baseline")
_EPSILON = 1e-6


def mask_sample(sample: Any, error: BaseException, *, reward: Any = 0.0) -> None:
    """Makes a slime `Sample` one that teaches nothing.

    slime keeps it in the batch, so it needs a `reward`: under `--reward-key`, give a dict.
    """
    if not sample.response_length:  # The trainer needs a token on each side.
        sample.tokens = [*(sample.tokens or [0]), 0]
        sample.response_length = 1
        if sample.rollout_log_probs is not None:
            sample.rollout_log_probs = [0.0]
    sample.loss_mask = [0] * sample.response_length
    sample.remove_sample = True
    sample.reward = reward
    sample.status = sample.Status.FAILED
    sample.metadata = {**(sample.metadata or {}), "dsec_error": repr(error)}


def post_process_rewards(
    args: Namespace, samples: Sequence[Any]
) -> tuple[list[float], list[float]]:
    """For `--custom-reward-post-process-path`: the raw rewards, and those normalised by group.

    slime's own normalisation counts a masked sample's 0, which makes the rest of its group look
    better than they were.
    """
    raw = [sample.get_reward_value(args) for sample in samples]
    if not (args.rewards_normalization and args.advantage_estimator in _CENTRED):
        return raw, raw
    is_scaled = args.advantage_estimator in _SCALED and args.grpo_std_normalization

    groups: dict[int, list[int]] = defaultdict(list)
    for position, sample in enumerate(samples):
        if not sample.remove_sample and (sample.loss_mask is None or any(sample.loss_mask)):
            groups[sample.group_index].append(position)

    normalised = [0.0] * len(samples)
    for positions in groups.values():
        rewards = [float(raw[position]) for position in positions]
        mean = statistics.fmean(rewards)
        scale = statistics.stdev(rewards) + _EPSILON if is_scaled and len(rewards) > 1 else 1
        for position, reward in zip(positions, rewards, strict=True):
            normalised[position] = (reward - mean) / scale
    return raw, normalised
