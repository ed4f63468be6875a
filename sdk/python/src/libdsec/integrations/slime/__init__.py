"""For slime: its sandbox protocol, and the masking of lost rollouts. It imports none of slime."""

from .._blame import model_is_to_blame
from ._masking import mask_sample, post_process_rewards
from ._sandbox import DSecSandbox, exec_and_wait

__all__ = [
    "DSecSandbox",
    "exec_and_wait",
    "mask_sample",
    "model_is_to_blame",
    "post_process_rewards",
]
