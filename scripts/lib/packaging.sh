# shellcheck shell=bash
# The steps of scripts/package. They run in a scratch directory that has the stripped binary, `dsec`.

install_packaging_tools() {
  install_packages binutils dpkg-dev pigz python3-setuptools python3-wheel
}

# make_wheel DIR
make_wheel() {
  mkdir sdk # setuptools writes into the tree that it builds.
  tar --create --directory "$ROOT/sdk/python" --exclude=__pycache__ --exclude='*.egg-info' \
    --exclude=./build . | tar --extract --directory sdk
  (cd sdk && /usr/bin/python3 -I -c \
    'import sys; from setuptools import build_meta; build_meta.build_wheel(sys.argv[1])' \
    "$OLDPWD/$1") &>wheel.log || die "cannot build the wheel: $(<wheel.log)"
}

# Prints a script with the files that it sources in their places, so that it needs no checkout.
self_contained() {
  local line
  while IFS= read -r line; do
    if [[ $line =~ ^source\ .*/(lib/[a-z_]+\.sh)\"$ ]]; then
      sed 1d "$ROOT/scripts/${BASH_REMATCH[1]}"
    else
      printf '%s\n' "$line"
    fi
  done <"$1"
}

# lay_out_common PREFIX WHEEL: what the .deb has under /usr, and the tarball at its top.
lay_out_common() {
  local share=$1/share licences=${DSEC_BIN%/bin/*}/web/licenses.txt
  mkdir -p "$1/bin" "$share"/{bash-completion/completions,zsh/vendor-completions} \
    "$share"/{fish/vendor_completions.d,man/man1,doc/dsec/examples,dsec}
  self_contained "$ROOT/scripts/vm-bundle" | sed '2s|scripts/|dsec-|' >"$1/bin/dsec-vm-bundle"
  chmod 755 "$1/bin/dsec-vm-bundle"
  ./dsec completion bash >"$share/bash-completion/completions/dsec"
  ./dsec completion zsh >"$share/zsh/vendor-completions/_dsec"
  ./dsec completion fish >"$share/fish/vendor_completions.d/dsec.fish"
  ./dsec man | gzip -9n >"$share/man/man1/dsec.1.gz"
  cp "$2" "$share/dsec"
  cp -r --no-preserve=mode "$ROOT"/{README.md,docs} "$share/doc/dsec"
  cp --no-preserve=mode "$ROOT"/deploy/systemd/*.toml "$share/doc/dsec/examples"
  [[ ! -f $licences ]] || cp --no-preserve=mode "$licences" "$share/doc/dsec/dashboard-licenses.txt"
}

# The packages of the libraries that the binary links, with their least versions.
library_packages() {
  mkdir debian
  touch debian/control
  dpkg-shlibdeps -O --warnings=0 -e"$1" | sed -n 's/^shlibs:Depends=//p'
}

# make_deb DIR
make_deb() {
  local revised=$VERSION-$REVISION docs=deb/usr/share/doc/dsec unit libraries
  local compression=(-Zxz "-z$LEVEL")
  ((LEVEL > 0)) || compression=(-Znone)
  mkdir -p deb/{DEBIAN,lib/systemd/system}
  cp -r common deb/usr
  ln dsec deb/usr/bin
  for unit in "$ROOT"/deploy/systemd/*.service; do
    sed 's|/usr/local/bin/|/usr/bin/|' "$unit" >"deb/lib/systemd/system/${unit##*/}"
  done
  install -D -m 644 "$ROOT/deploy/systemd/dsec.toml" deb/etc/dsec/dsec.toml
  install -D -m 644 "$ROOT/deploy/debian/lintian-overrides" deb/usr/share/lintian/overrides/dsec
  install -m 644 "$ROOT/deploy/debian/copyright" "$docs"
  printf 'dsec (%s) unstable; urgency=medium\n\n  * DSec %s, built by scripts/package.\n\n -- %s  %s\n' \
    "$revised" "$VERSION" "$MAINTAINER" "$(date -R)" | gzip -9n >"$docs/changelog.Debian.gz"

  install -m 755 "$ROOT"/deploy/debian/{postinst,prerm,postrm} deb/DEBIAN
  echo /etc/dsec/dsec.toml >deb/DEBIAN/conffiles
  (cd deb && find lib usr -type f -exec md5sum {} + >DEBIAN/md5sums)
  libraries=$(library_packages deb/usr/bin/dsec)
  local control
  control=$(<"$ROOT/deploy/debian/control")
  control=${control/@VERSION@/"$revised"}
  control=${control/@ARCHITECTURE@/"$(dpkg --print-architecture)"}
  control=${control/@MAINTAINER@/"$MAINTAINER"}
  control=${control/@SIZE@/"$(du --summarize --apparent-size -k deb | cut -f1)"}
  echo "${control/@LIBRARIES@/"$libraries"}" >deb/DEBIAN/control
  dpkg-deb --root-owner-group "${compression[@]}" --build deb "$1" >/dev/null
}

# bundle_libraries TOP: with the licence and the version of each one's package.
bundle_libraries() {
  local licences=$1/share/doc/dsec/libraries loader libraries packages package
  mkdir "$1/lib" "$licences"
  loader=$(readelf --program-headers dsec | sed -n 's/.*interpreter: \(.*\)]/\1/p')
  mapfile -t libraries < <(LD_LIBRARY_PATH='' ldd dsec | awk '$2 == "=>" { print $3 }')
  cp --dereference "${libraries[@]}" "$1/lib"
  # A process is named after the file that it was started from.
  cp --dereference "$loader" "$1/lib/dsec"
  # dpkg lists some with /usr, and some without.
  libraries=("${libraries[@]#/usr}")
  mapfile -t packages < <(dpkg-query --search "${libraries[@]}" "${libraries[@]/#//usr}" 2>/dev/null |
    sed '/^diversion /d; s/: .*//' | sort -u)
  for package in "${packages[@]}"; do
    cp "/usr/share/doc/${package%:*}/copyright" "$licences/${package%:*}.txt"
  done
  cp -rL /usr/share/common-licenses "$licences"
  {
    echo "These libraries are $(os_release PRETTY_NAME)'s, unchanged. Their source packages:"
    # shellcheck disable=SC2016 # These are dpkg's placeholders.
    dpkg-query --show --showformat '${source:Package} ${source:Version}\n' "${packages[@]}" | sort -u
  } >"$licences/README"
}

# make_tarball DIR
make_tarball() {
  local top=dsec-$VERSION
  cp -r common "$top"
  mkdir -p "$top"/{libexec,share/dsec/systemd}
  ln dsec "$top/libexec"
  install -m 755 "$ROOT/deploy/tarball/dsec" "$top/bin"
  install -m 644 "$ROOT"/deploy/systemd/*.service "$top/share/dsec/systemd"
  bundle_libraries "$top"
  tar --create --sort=name --owner=0 --group=0 --numeric-owner "$top" |
    pigz "-$LEVEL" >"$1/$top-linux-$(uname -m).tar.gz"
}
