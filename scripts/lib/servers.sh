# shellcheck shell=bash
# The servers that tests and benchmarks start for themselves. None is installed as a service.

export DSEC_TEST_REGISTRY=$DSEC_CACHE_DIR/docker-registry/usr/bin/docker-registry

make_registry() {
  apt_update
  unpack_packages tree docker-registry
  mv tree/usr/bin/docker-registry "$1"
}

install_registry() {
  install_packages openssl
  cached "$DSEC_TEST_REGISTRY" "$(os_release VERSION_CODENAME && declare -f make_registry)" \
    make_registry
}

# Debian has no SeaweedFS. The tests look in the cache, and then on the path.
install_seaweedfs() (
  local prefix=$DSEC_CACHE_DIR/seaweedfs
  mkdir -p "$DSEC_CACHE_DIR"
  exec {lock}>"$prefix.lock"
  flock "$lock"
  [[ ! -x $prefix/bin/weed ]] && ! command -v weed >/dev/null || exit 0
  command -v micromamba >/dev/null ||
    die "the tests need SeaweedFS: put its program 'weed' on the path, or else micromamba," \
      "a single program from the Mamba project, which installs it from conda-forge"
  say "installing SeaweedFS into $prefix"
  rm -rf "$prefix"
  micromamba create --quiet -y -p "$prefix" -c conda-forge seaweedfs=4.18 >/dev/null
)

# Unpacked, because installing Docker would start a service and change the host's firewall.
make_docker() {
  apt_update
  unpack_packages tree docker.io containerd runc
  mkdir bin
  find tree/usr/bin tree/usr/sbin -type f -exec mv --target-directory bin {} +
  tar --create --file "$1" bin
}

install_docker() {
  install_packages iproute2 libdevmapper1.02.1
  install_python_packages docker
  cached "$DSEC_CACHE_DIR/docker.tar" "$(os_release VERSION_CODENAME && declare -f make_docker)" \
    make_docker
}

# verl's reward function needs none of the gigabytes that the rest of verl does.
make_verl() {
  "$VENV/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile \
    --constraint "$ROOT/scripts/requirements.txt" --target "$DSEC_CACHE_DIR/verl" --upgrade verl
  touch "$1"
}

install_fncall_clients() {
  install_python_packages sandbox-fusion
  cached "$DSEC_CACHE_DIR/verl/installed" "$(grep ^verl= "$ROOT/scripts/requirements.txt")" make_verl
}

make_vm_bundle() {
  rm -rf "${DSEC_CACHE_DIR:?}/vm"
  "$ROOT/scripts/vm-bundle" "$DSEC_CACHE_DIR/vm"
  touch "$1"
}

install_vm_bundle() {
  cached "$DSEC_CACHE_DIR/vm.made" "$(os_release VERSION_CODENAME && cat "$ROOT/scripts/vm-bundle")" \
    make_vm_bundle
}
