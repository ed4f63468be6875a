# shellcheck shell=bash
# What the tests of trainers need beside tests/tools/{verl,trl}.txt. Source it after tools.sh.

# They import torch, whose wheel brings gigabytes of CUDA. Conda's build for CPUs brings none, but
# needs its own libstdc++, which must be loaded before a wheel loads the host's.
lend_torch_to() {
  local packages=lib/python3.12/site-packages
  printf '%s\n' "$TOOLS/torch/$packages" \
    "import ctypes; ctypes.CDLL('$TOOLS/torch/lib/libstdc++.so.6')" >"$TOOLS/$1/$packages/torch.pth"
}

make_trainers() {
  lend_torch_to verl
  # Without bytecode, each of Ray's processes would take twice as long to import these.
  "$TOOLS/verl/bin/python" -W ignore -c \
    'import verl.trainer.ppo.v1; from transformers import Qwen2Config, Qwen2Tokenizer'
  touch "$1"
}

install_trainers() {
  install_from_conda torch python=3.12 'pytorch=2.13.0=cpu_generic*'
  install_tool verl
  # The stamp is inside the environment, so that it goes when that is made again.
  cached "$TOOLS/verl/joined" "$(<"$TOOLS/torch.made.recipe")" make_trainers
}

# For examples/training, which downloads its model.
install_trl() {
  install_trainers
  install_tool trl
  lend_torch_to trl
}
