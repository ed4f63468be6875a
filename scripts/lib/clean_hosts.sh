# shellcheck shell=bash
# The hosts on which the tests install what scripts/package makes.

HOSTS=$DSEC_CACHE_DIR/hosts

runtime_packages() { paste -sd, "$ROOT/deploy/image/packages.txt"; }

# make_host_root NAME OPTION... STAMP
make_host_root() {
  bootstrap rootfs --variant=minbase "${@:2:$#-2}"
  rm -rf --one-file-system "${HOSTS:?}/$1"
  mv rootfs "$HOSTS/$1"
  touch "${!#}"
}

install_host_root() {
  cached "$HOSTS/$1.made" "$* $(os_release VERSION_CODENAME && declare -f make_host_root)" \
    make_host_root "$@"
}

# So that pip needs no index while the tests run.
make_wheelhouse() {
  rm -rf "$HOSTS/wheels"
  "$VENV/bin/pip" download --quiet --disable-pip-version-check --dest "$HOSTS/wheels" \
    --constraint "$ROOT/scripts/requirements.txt" aiohttp setuptools wheel
  touch "$1"
}

# `bare` has none of dsec's libraries, and `ready` what apt would install for the package.
install_clean_hosts() {
  install_packaging_tools
  install_packages git
  install_host_root bare
  install_host_root ready --include="$(runtime_packages)"
  install_python_packages aiohttp
  cached "$HOSTS/wheels.made" "$(<"$ROOT/scripts/requirements.txt")" make_wheelhouse
}

# It boots with no initrd, runs /run.sh of its second disk, and turns itself off.
make_systemd_guest() {
  local kernel
  bootstrap rootfs --variant=minbase --include="systemd-sysv,udev,kmod,$(runtime_packages)"
  kernel=$(apt-cache depends linux-image-cloud-amd64 | grep -om1 'linux-image-[0-9].*') ||
    die "the guest with systemd needs Debian's cloud kernel for x86-64"
  unpack_packages tree "$kernel"
  mv tree/lib/modules rootfs/usr/lib
  chroot rootfs depmod "$(ls rootfs/usr/lib/modules)"
  mv tree/boot/vmlinuz-* "$HOSTS/vmlinuz"
  echo '127.0.0.1 localhost' >rootfs/etc/hosts
  cat >rootfs/etc/systemd/system/scenario.service <<'END'
[Unit]
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStartPre=mount -o ro /dev/nvme0n2 /mnt
ExecStart=/bin/bash /mnt/run.sh
StandardOutput=file:/dev/ttyS1
END
  mke2fs -q -t ext4 -d rootfs "$1" 16G >/dev/null
}

install_systemd_guest() {
  install_packages e2fsprogs qemu-system-x86
  install_etcd
  cached "$HOSTS/systemd.img" \
    "$(os_release VERSION_CODENAME && runtime_packages && declare -f make_systemd_guest)" \
    make_systemd_guest
}
