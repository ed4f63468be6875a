find_package(ZLIB REQUIRED)
dsec_component(layers
  PUBLIC dsec_async dsec_json dsec_meta dsec_model
  PRIVATE LibArchive::LibArchive OpenSSL::Crypto PkgConfig::zstd ZLIB::ZLIB)
