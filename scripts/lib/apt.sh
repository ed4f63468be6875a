# shellcheck shell=bash
# Distribution packages, always from the host's own apt sources.

# apt-get, after any other script's: it gives up at once on a lock of its lists or archives.
apt_in_turn() { flock --close /var/lib/apt apt-get "$@"; }

# A third party's broken source must not stop us; a package that is really missing fails later.
apt_update() { apt_in_turn update -qq || say "apt-get update failed in part; going on"; }

# install_packages NAME...: installs those that are missing.
install_packages() {
  local name missing=()
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "run this as root, or first install: ${missing[*]}"
  say "installing ${missing[*]}"
  apt_update
  DEBIAN_FRONTEND=noninteractive apt_in_turn install -qq -y --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# unpack_packages DIR NAME...: extracts packages without installing them, so none of their scripts
# run and no service starts. Leaves the downloads in the current directory.
unpack_packages() {
  local into=$1 package
  shift
  apt_in_turn download -qq -o APT::Sandbox::User=root "$@"
  for package in ./*.deb; do dpkg-deb --extract "$package" "$into"; done
}

os_release() { sed -n "s/^$1=//p" /etc/os-release | tr -d '"'; }

# The host distribution's own sources, without third parties', as lines of a sources.list.
distribution_sources() {
  local origin
  origin=$(os_release ID)
  # shellcheck disable=SC2016 # These are apt's placeholders.
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Created-By: Packages' "Origin: ${origin^}" | sort -u
}

# mmdebstrap reads none of the host's apt configuration, but does read the proxy variables.
export_apt_proxies() {
  local scheme variable
  for scheme in http https; do
    variable=${scheme}_proxy
    [[ -n ${!variable:-} ]] || eval "$(apt-config shell "$variable" "Acquire::$scheme::Proxy")"
    case ${!variable:-} in
      "" | DIRECT) unset "$variable" ;;
      *) export "${variable?}" ;;
    esac
  done
}

# bootstrap OUTPUT OPTION...: a root file system of the host's release, by mmdebstrap.
bootstrap() {
  local output=$1
  shift
  install_packages mmdebstrap
  apt_update
  distribution_sources >sources.list
  [[ -s sources.list ]] || die "apt has no source for $(os_release PRETTY_NAME)"
  export_apt_proxies
  # Its mounts of /proc, /sys and /dev end with the namespace, however it exits.
  TMPDIR=$PWD unshare --mount --propagation private mmdebstrap --quiet --mode=root \
    "$@" "$(os_release VERSION_CODENAME)" "$output" - <sources.list
}
