# shellcheck shell=bash
# What scripts/package needs.

install_packaging_tools() {
  install_packages binutils dpkg-dev pigz python3-setuptools python3-wheel xz-utils
}
