find_package(ZLIB REQUIRED)
dsec_component(layers
  PUBLIC dsec_async dsec_digest dsec_json dsec_meta dsec_model dsec_service
  PRIVATE PkgConfig::fuse3 CURL::libcurl pugixml::pugixml dsec_wire dsec_jail_helper
          dsec_compression LibArchive::LibArchive OpenSSL::Crypto PkgConfig::zstd ZLIB::ZLIB)
