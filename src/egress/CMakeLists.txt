pkg_check_modules(bpf REQUIRED IMPORTED_TARGET libbpf)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
dsec_component(egress
  PUBLIC dsec_model dsec_events
  PRIVATE dsec_jail dsec_json PkgConfig::bpf PkgConfig::cares CURL::libcurl OpenSSL::Crypto)
