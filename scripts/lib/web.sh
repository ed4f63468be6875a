# shellcheck shell=bash
# The dashboard's libraries and tools, which web/package-lock.json pins.

# copy_web_tree DIR NPM_OPTION...: copies web/ to DIR, and installs its packages there.
copy_web_tree() {
  local tree=$1 file
  shift
  mkdir -p "$tree"
  rm -rf "$tree/src"
  cp -r "$ROOT/web/src" "$tree"
  for file in .npmrc biome.json package.json package-lock.json tsconfig.json; do
    cp "$ROOT/web/$file" "$tree"
  done
  ! cmp -s "$tree/package-lock.json" "$tree/node_modules/.installed" || return 0
  (cd "$tree" && npm ci --prefer-offline --loglevel=error "$@" >/dev/null)
  cp "$tree/package-lock.json" "$tree/node_modules/.installed"
}

lint_web() {
  local tree=$DSEC_CACHE_DIR/web
  command -v npm >/dev/null || install_packages npm
  mkdir -p "$tree"
  exec {lock}>"$tree.lock"
  flock "$lock"
  copy_web_tree "$tree"
  (cd "$tree" && node_modules/.bin/biome ci --colors=off --error-on-warnings . && node_modules/.bin/tsc)
}
