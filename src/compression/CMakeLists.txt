find_package(ZLIB REQUIRED)
dsec_component(compression
  PUBLIC dsec_base
  PRIVATE BZip2::BZip2 LibLZMA::LibLZMA PkgConfig::zstd ZLIB::ZLIB)
