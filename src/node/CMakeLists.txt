find_package(ZLIB REQUIRED)
pkg_check_modules(git2 REQUIRED IMPORTED_TARGET libgit2)
dsec_component(node
  PUBLIC dsec_auth dsec_async dsec_wire dsec_json dsec_events dsec_gpu dsec_telemetry
  PRIVATE dsec_backends dsec_egress dsec_guest dsec_jail dsec_layers dsec_meta PkgConfig::git2 ZLIB::ZLIB)
