# shellcheck shell=bash
# The scripts' Python: a virtual environment in the cache, with this checkout's SDK on its path.

VENV=$DSEC_CACHE_DIR/venv
# The SDK is never installed there, since several checkouts may share the environment.
export PYTHONPATH=$ROOT/sdk/python/src
# Without bytecode, compiling what the tests' programs import takes longer than most of them run.
unset PYTHONDONTWRITEBYTECODE

# install_python_packages NAME...: at the versions in scripts/requirements.txt.
install_python_packages() (
  local pins=$ROOT/scripts/requirements.txt wanted
  install_packages python3-venv
  mkdir -p "$VENV"
  exec {lock}>"$VENV.lock"
  flock "$lock"
  [[ -x $VENV/bin/pip ]] || /usr/bin/python3 -m venv "$VENV"
  # The list of what was asked for is void once the pins differ.
  cmp -s "$pins" "$VENV/pins" || : >"$VENV/installed"
  wanted=$(printf '%s\n' "$@" | sort - "$VENV/installed" | uniq)
  [[ $wanted != "$(<"$VENV/installed")" ]] || exit 0
  say "installing $* into $VENV"
  "$VENV/bin/pip" install --quiet --disable-pip-version-check --constraint "$pins" "$@"
  echo "$wanted" >"$VENV/installed"
  cp "$pins" "$VENV/pins"
)
