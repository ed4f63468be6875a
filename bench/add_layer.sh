#!/bin/bash
# usage: add_layer.sh ROOT OUTPUT [PACKAGE]...
#
# A hook for mmdebstrap. Installs the packages, and writes what changed since the last call as a
# gzip-compressed layer, as a Dockerfile's `RUN apt-get install` would.
set -euo pipefail

root=$1 output=$2 stamp=${2%/*}/../stamp newer=()
shift 2
# The host's apt must only download: even with this configuration, its dpkg installs on the host.
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install -qq -y --download-only -o Dir::Bin::dpkg=/bin/false \
  -o APT::Sandbox::User=root "$@"
env -u APT_CONFIG -u TMPDIR chroot "$root" apt-get install -qq -y --no-download \
  --no-install-recommends -o DPkg::Options::=--force-unsafe-io "$@" >/dev/null
[[ ! -e $stamp ]] || newer=(-cnewer "$stamp")

cd "$root"
# sed adds each path's parents, whose owners and modes the layer would otherwise reset.
find . -xdev -mindepth 1 \( -path './dev/*' -o -path './proc/*' -o -path './sys/*' -o -path './tmp/*' \
  -o -path './var/cache/apt/*' -o -path './var/lib/apt/lists/*' \) -prune -o "${newer[@]}" -print |
  sed -n ':up; p; s|^\(\./.*\)/[^/]*$|\1|; t up' | tr / '\001' | LC_ALL=C sort -u | tr '\001' / |
  tar --create --numeric-owner --no-recursion --verbatim-files-from --no-unquote --files-from - |
  gzip >"$output"
touch "$stamp"
