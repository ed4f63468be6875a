#!/bin/bash
# What test_install_systemd.py has its guest do, as a service. It must never run on a real host.

set -eEuo pipefail
[[ -f /mnt/first.deb && -f /etc/systemd/system/scenario.service ]]
trap 'echo "line $LINENO failed"; journalctl --no-pager -n 50 -u "dsec*"' ERR
trap 'stty -F /dev/ttyS1 sane' EXIT # Waits for the console to drain.

expect() { [[ $1 == *"$2"* ]] || { echo "expected '$2' in '$1'" && false; }; }
refusal() { if "$@" 2>&1; then echo "it succeeded"; fi; }
as() { setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }
main_pid() { systemctl show --value --property MainPID "$1"; }
install_deb() { dpkg --force-unsafe-io --install "/mnt/$1.deb"; }
has_no_units() { [[ -z $(systemctl list-units --plain --no-legend --state=active 'dsec*') ]]; }
has_nothing_left() { ! { losetup --all && grep -s dsec /proc/[0-9]*/comm; true; } | grep .; }
eventually() {
  for _ in {1..120}; do
    ! "$@" &>/dev/null || return 0
    sleep 1
  done
  "$@"
}

echo "== install"
install_deb first
systemctl is-enabled dsec
useradd --groups dsec member
useradd other
as member dsec image import /mnt/busybox.tar base
expect "$(refusal as other dsec ps)" "usermod -aG dsec"
box=$(as member dsec run -d base -- sh -c 'echo kept >/file; exec sleep 9000')
sleeper=$(as member dsec exec "$box" -- sh -c 'until pidof sleep >/dev/null; do :; done; pidof sleep')
is_as_it_was() { [[ $("$@" dsec exec "$box" -- sh -c 'cat /file; pidof sleep') == kept$'\n'$sleeper ]]; }
expect "$(cat /var/lib/dsec/cgroups)" /system.slice/dsec-sandboxes.service/

echo "== upgrade"
old=$(main_pid dsec)
install_deb higher
[[ $(main_pid dsec) != "$old" && $(readlink "/proc/$(main_pid dsec)/exe") == /usr/bin/dsec ]]
is_as_it_was as member
[[ $(as member dsec run base -- expr 6 '*' 7) == 42 ]]

echo "== settings that the new version refuses"
old=$(main_pid dsec)
echo 'no_such_setting = 1' >>/etc/dsec/dsec.toml
expect "$(install_deb higher 2>&1)" "still runs the old version"
[[ $(main_pid dsec) == "$old" ]]
sed -i '$d' /etc/dsec/dsec.toml

echo "== a crash"
expect "$(refusal systemctl stop dsec-sandboxes)" refused
kill -KILL "$old"
eventually is_as_it_was as member

echo "== an upgrade starts no server that was stopped"
systemctl stop dsec
install_deb higher
[[ $(main_pid dsec) == 0 ]]
systemctl start dsec
eventually is_as_it_was as member

echo "== the same machine as a cluster, with the API server under its restrictions"
/mnt/etcd --data-dir /run/etcd &>/run/etcd.log &
etcd=http://127.0.0.1:2379
dsec certs /etc/dsec/tls
printf '%s\n' 'listen = ["127.0.0.1:7480"]' '[cluster]' "etcd = ['$etcd']" >/etc/dsec/api.toml
printf '%s\n' 'tls_dir = "/etc/dsec/tls/node"' '[cluster]' "etcd = ['$etcd']" >/etc/dsec/node.toml
systemctl disable --now dsec
eventually dsec migrate --etcd "$etcd" --store /srv/store
systemctl enable --now dsec-node dsec-api
eventually is_as_it_was env DSEC_STATE_DIR=/var/lib/dsec-api
[[ $(DSEC_STATE_DIR=/var/lib/dsec-api dsec run base -- expr 6 '*' 7) == 42 ]]
[[ $(stat --format %u "/proc/$(main_pid dsec-api)") != 0 ]]
old=("$(main_pid dsec-node)" "$(main_pid dsec-api)")
install_deb higher
[[ $(main_pid dsec-node) != "${old[0]}" && $(main_pid dsec-api) != "${old[1]}" && $(main_pid dsec) == 0 ]]
eventually is_as_it_was env DSEC_STATE_DIR=/var/lib/dsec-api

echo "== as in a container, on cgroup v2: an overlay, and other processes in the top cgroup"
mkdir -p /sys/fs/cgroup/container /srv/{lower,upper,work,overlay}
(
  echo 0 >/sys/fs/cgroup/container/cgroup.procs
  export -f expect refusal eventually
  # shellcheck disable=SC2016
  exec unshare --cgroup --mount bash -ec '
    umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup
    mount -t overlay -o lowerdir=/srv/lower,upperdir=/srv/upper,workdir=/srv/work none /srv/overlay
    expect "$(refusal dsec serve --state-dir /srv/overlay)" "cannot hold sandboxes'\'' disks; mount a volume"
    export DSEC_STATE_DIR=/srv/volume
    dsec serve --listen 127.0.0.1:0 --store /srv/store &
    eventually dsec ps
    [[ $(dsec run base -- expr 6 "*" 7) == 42 ]]
    dsec down'
)

echo "== remove"
dpkg --remove dsec
eventually has_no_units
eventually has_nothing_left
[[ ! -e /sys/fs/cgroup/system.slice/dsec-sandboxes.service ]]
[[ -z $(systemctl list-units --plain --no-legend --failed 'dsec*') ]]
expect "$(dpkg --purge dsec 2>&1)" "Kept /var/lib/dsec, with your images"
[[ -n $(ls /var/lib/dsec/store/names) && -z $(find /etc/systemd -name 'dsec*') ]]
echo "the scenario has passed"
