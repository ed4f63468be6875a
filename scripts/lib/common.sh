# shellcheck shell=bash
# What every script starts with: strict mode, the checkout's root and the cache.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
export DSEC_CACHE_DIR=${DSEC_CACHE_DIR:-/var/cache/dsec}
export DSEC_TEST_IMAGES=$DSEC_CACHE_DIR/images
export ROOT
# Not on the path after a plain `su`, or for a user.
export PATH=$PATH:/usr/sbin:/sbin

# For the tests' own guests. QEMU before 8.0 emulates cmpxchg16b wrongly, which can panic a kernel
# that uses it, and the mitigations guard against nothing that an emulated CPU does.
export EMULATED_KERNEL_ARGUMENTS='no_timer_check cryptomgr.notests clearcpuid=cx16 mitigations=off'

say() { printf '== %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

need_root() { ((EUID == 0)) || die "run this as root"; }

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/{/^#/s/^# \?//p}' "$0"; }

# cached FILE RECIPE COMMAND...
# Unless FILE was made from the text RECIPE, runs `COMMAND... OUTPUT` in an empty scratch directory
# and renames OUTPUT to FILE. Readers see the old file or the new one, never a part.
cached() (
  local file=$1 key scratch
  key=$(sha256sum <<<"$2")
  shift 2
  mkdir -p "${file%/*}"
  exec {lock}>"$file.lock"
  flock "$lock"
  [[ -f $file && -f $file.recipe && $(<"$file.recipe") == "$key" ]] && exit

  say "making $file"
  scratch=$(mktemp -d "$file.XXXXXX")
  trap 'rm -rf --one-file-system "$scratch"' EXIT
  chmod 755 "$scratch" # apt downloads as the user _apt.
  cd "$scratch" || exit
  "$@" "$scratch/${file##*/}"
  rm -f "$file.recipe"
  mv "$scratch/${file##*/}" "$file"
  echo "$key" >"$file.recipe"
)
