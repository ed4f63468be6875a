# shellcheck shell=bash
# What the tests of Harbor and SkyRL need beside their lists in tests/tools. Source it after
# trainers.sh.

# Harbor drives Docker through the compose plugin, here one that can build without buildx. Docker's
# own DNS, by which a task finds its sidecar, needs iptables.
install_harbor() {
  install_packages iptables
  install_from_conda compose docker-compose=2.29.7
  install_tool harbor
}

# SkyRL imports torch, and shares verl's. Ray gives its agents a fixed time to start, too short to
# compile them on a busy machine.
make_skyrl() {
  local joint=lib/python3.12/site-packages/torch.pth
  cp "$TOOLS/verl/$joint" "$TOOLS/skyrl/$joint"
  "$TOOLS/skyrl/bin/python" -c 'import aiohttp.web, ray.dashboard.agent'
  touch "$1"
}

install_skyrl() {
  install_trainers
  install_tool skyrl
  cached "$TOOLS/skyrl/joined" "$(<"$TOOLS/torch.made.recipe")$(declare -f make_skyrl)" make_skyrl
}
