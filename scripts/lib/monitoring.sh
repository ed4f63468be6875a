# shellcheck shell=bash
# What the tests of the metrics and of the dashboard watch a server with.

# Unpacked, because installing Prometheus would start a service.
make_prometheus() {
  apt_update
  rm -rf "${DSEC_CACHE_DIR:?}/prometheus"
  # Later releases have promtool in a package of its own.
  local more=(promtool)
  [[ $(os_release VERSION_CODENAME) != bookworm ]] || more=()
  unpack_packages "$DSEC_CACHE_DIR/prometheus" prometheus "${more[@]}"
  touch "$1"
}

install_watchers() {
  cached "$DSEC_CACHE_DIR/prometheus.made" \
    "$(os_release VERSION_CODENAME && declare -f make_prometheus)" make_prometheus
  command -v chromium >/dev/null || install_packages chromium
  install_packages fonts-dejavu-core
  install_python_packages playwright
}
