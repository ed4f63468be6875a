# shellcheck shell=bash
# The C++ toolchain and libraries.

install_toolchain() {
  # Debian 12's default Boost is too old; later releases have no 1.81.
  local boost=
  [[ $(os_release VERSION_CODENAME) != bookworm ]] || boost=1.81
  install_packages g++ cmake ninja-build ccache mold pkg-config \
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev" \
    libssl-dev libarchive-dev libzstd-dev libseccomp-dev libsqlite3-dev libcli11-dev \
    libtomlplusplus-dev libspdlog-dev libfmt-dev zlib1g-dev liblzma-dev libbz2-dev \
    libcurl4-openssl-dev libfuse3-dev libpugixml-dev libbpf-dev libc-ares-dev libgit2-dev \
    libyaml-cpp-dev prometheus-cpp-dev e2fsprogs # The server runs mke2fs.
  command -v npm >/dev/null || install_packages npm # For the dashboard.
}

configure_preset() { cmake -S "$ROOT" --preset "$1" --log-level=WARNING >/dev/null; }

# build_preset PRESET [TARGET]
build_preset() {
  configure_preset "$1"
  cmake --build "$ROOT/build/$1" --parallel "$(nproc)" --target "${2:-all}"
}
