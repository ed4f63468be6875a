# shellcheck shell=bash
# Other people's harnesses and SDKs, which the tests run unmodified. Their requirements conflict, so
# each has an environment of its own, with exactly the packages of tests/tools/NAME.txt.

TOOLS=$DSEC_CACHE_DIR/tools

# make_from_conda DIR PACKAGE... STAMP
make_from_conda() {
  command -v micromamba >/dev/null ||
    die "the tests need micromamba, a single program from the Mamba project, to install $2"
  rm -rf "$1"
  micromamba create --quiet -y -p "$1" -c conda-forge "${@:2:$#-2}" >/dev/null
  touch "${!#}"
}

# install_from_conda NAME PACKAGE...: into $TOOLS/NAME.
install_from_conda() { cached "$TOOLS/$1.made" "${*:2}" make_from_conda "$TOOLS/$1" "${@:2}"; }

make_tool() {
  local uv=("$VENV/bin/uv" --quiet --no-config --cache-dir "$TOOLS/downloads") index
  index=$("$VENV/bin/pip" config get global.index-url 2>/dev/null) || index=${PIP_INDEX_URL:-}
  "${uv[@]}" venv --clear --python "$TOOLS/python/bin/python3" "$TOOLS/$1"
  "${uv[@]}" pip install --no-deps ${index:+--default-index "$index"} \
    --python "$TOOLS/$1/bin/python" --requirement "$ROOT/tests/tools/$1.txt"
  touch "$2"
}

# install_tool NAME...: into $TOOLS/NAME. Harbor needs a newer Python than Debian 12's.
install_tool() {
  local name
  install_python_packages uv
  install_from_conda python python=3.12
  for name; do
    cached "$TOOLS/$name.made" "$(<"$ROOT/tests/tools/$name.txt")" make_tool "$name"
  done
}
