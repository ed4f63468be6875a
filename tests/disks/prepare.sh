#!/bin/sh -e
# Runs in the desktop disk's root, once its packages are there.

echo desktop >/etc/hostname
echo '/dev/disk/by-label/root / ext4 defaults 0 0' >/etc/fstab
echo 'nameserver 198.18.1.3' >/etc/resolv.conf
printf '%s\n' '[Match]' 'Name=en*' '[Network]' DHCP=ipv4 LinkLocalAddressing=no \
  >/etc/systemd/network/wired.network

cat >/etc/systemd/system/paint.service <<END
[Unit]
After=systemd-udev-settle.service
Wants=systemd-udev-settle.service
[Service]
ExecStart=/usr/bin/xinit /usr/bin/wish /opt/paint.tcl -- vt1 -s 0 -dpms -nocursor -extension GLX
[Install]
WantedBy=multi-user.target
END
printf '%s\n' 'Section "Device"' 'Identifier "card"' 'Driver "modesetting"' \
  'Option "AccelMethod" "none"' EndSection >/etc/X11/xorg.conf

# A getty would hang the line up under the program that also writes there.
cat >/etc/systemd/system/serial-shell.service <<END
[Service]
ExecStart=/bin/dash -i
Environment="PS1=ready> "
StandardInput=tty
TTYPath=/dev/ttyS0
[Install]
WantedBy=multi-user.target
END
systemctl --quiet enable paint serial-shell systemd-networkd
systemctl --quiet mask getty@tty1 serial-getty@ttyS0 getty-static systemd-logind e2scrub_reap \
  systemd-networkd-wait-online ldconfig systemd-journal-catalog-update timers.target

# Emulation makes each of these cost seconds.
printf 'blacklist %s\n' cfg80211 iTCO_wdt lpc_ich pcspkr psmouse joydev ppdev parport_pc sg \
  >/etc/modprobe.d/unused.conf
sed -i 's/^MODULES=.*/MODULES=list/' /etc/initramfs-tools/initramfs.conf
printf '%s\n' virtio_pci virtio_blk ahci sd_mod ext4 >/etc/initramfs-tools/modules
update-initramfs -u
