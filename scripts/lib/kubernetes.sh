# shellcheck shell=bash
# What the tests of a cluster and of deploy/ need. None of it is installed as a service.

# Unpacked, because installing etcd would start it.
make_etcd() {
  apt_update
  unpack_packages tree etcd-server
  mv tree/usr/bin/etcd "$1"
}

install_etcd() {
  cached "$DSEC_CACHE_DIR/etcd/usr/bin/etcd" \
    "$(os_release VERSION_CODENAME && declare -f make_etcd)" make_etcd
}

# Debian has no kube-apiserver or Helm.
install_kubernetes() (
  local prefix=$DSEC_CACHE_DIR/kubernetes pins=(kubernetes-server=1.34.3 kubernetes-helm=4.2.0)
  mkdir -p "$DSEC_CACHE_DIR"
  exec {lock}>"$prefix.lock"
  flock "$lock"
  [[ ! -f $prefix/pins || $(<"$prefix/pins") != "${pins[*]}" ]] || exit 0
  command -v micromamba >/dev/null ||
    die "the tests need kube-apiserver and Helm: put micromamba on the path," \
      "a single program from the Mamba project, which installs them from conda-forge"
  say "installing ${pins[*]} into $prefix"
  rm -rf "$prefix"
  micromamba create --quiet -y -p "$prefix" -c conda-forge "${pins[@]}" >/dev/null
  echo "${pins[*]}" >"$prefix/pins"
)

# For systemd-analyze, and the units that ours refer to. Installing it could replace the host's init.
make_systemd() {
  apt_update
  unpack_packages tree systemd libsystemd-shared
  rm -rf "${DSEC_CACHE_DIR:?}/systemd"
  mv tree "$DSEC_CACHE_DIR/systemd"
  touch "$1"
}

install_systemd_analyze() {
  install_packages libapparmor1 libip4tc2 libkmod2 libseccomp2
  cached "$DSEC_CACHE_DIR/systemd.made" "$(os_release VERSION_CODENAME && declare -f make_systemd)" \
    make_systemd
}

# All that tests/e2e/test_deployment*.py need.
install_kubernetes_tools() {
  install_packages openssl ca-certificates
  install_etcd
  install_kubernetes
  install_systemd_analyze
}
