# shellcheck shell=bash
# E2B's two SDKs. Source it after tools.sh.

# make_e2b_for_node PACKAGE STAMP
make_e2b_for_node() {
  rm -rf "${TOOLS:?}/e2b-js"
  PATH=$TOOLS/node/bin:$PATH npm install --prefix "$TOOLS/e2b-js" --loglevel=error \
    --ignore-scripts --no-audit --no-fund --no-package-lock --save-exact "$1" >/dev/null
  touch "$2"
}

# The JavaScript one needs a newer Node than Debian 12's.
install_e2b() {
  local package=e2b@2.62.1
  install_tool e2b
  install_from_conda node nodejs=22
  cached "$TOOLS/e2b-js.made" "$package" make_e2b_for_node "$package"
}
