# One program has every target. It takes only the sources that they reach, not whole components.
set(sources
  api/doors/sources api/doors/tar_blocks api/e2b/frames api/e2b/multipart
  async/task
  backends/vm/qemu/qmp
  base/descriptor_passing base/file base/log base/random base/result base/text
  compression/*
  digest/sha256
  dockerfile/files/file_mode dockerfile/files/glob dockerfile/files/ignore
  dockerfile/planning/actions dockerfile/planning/image_config dockerfile/planning/outline
  dockerfile/planning/plan dockerfile/syntax/edit_value dockerfile/syntax/expand
  dockerfile/syntax/parse dockerfile/syntax/source_text dockerfile/syntax/supported
  dockerfile/syntax/words
  egress/index/npm egress/index/pypi egress/inspect/* egress/policy/address egress/policy/names
  egress/policy/url
  guest/transfer/data_frames guest/transfer/file_error guest/transfer/paths guest/transfer/regular_file
  guest/transfer/tar_reader guest/transfer/tar_writer
  jail/channel
  json/base64 json/limits json/reader json/writer
  layers/digest layers/entry_path layers/positioned_io
  layers/disk/firmware layers/disk/qcow2* layers/erofs/*
  layers/registry/challenge layers/registry/reference
  layers/rewrite/contents layers/rewrite/pax
  layers/source/archive_handle layers/source/bundle layers/source/decompress
  layers/source/image_config layers/source/input layers/source/oci_document
  layers/source/read_tar_layer layers/source/tar_*
  layers/store/manifest
  leaks/rules/* leaks/sweeper/files
  leaks/sweeper/git/config leaks/sweeper/git/encoding leaks/sweeper/git/index
  leaks/sweeper/git/objects leaks/sweeper/git/pack leaks/sweeper/git/refs
  model/keys
  node/history/file_syncer node/history/record_file node/history/step_log
  wire/*)
list(TRANSFORM sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${sources})
dsec_join_sources(sources)
file(GLOB targets CONFIGURE_DEPENDS *.cpp)

add_executable(dsec-fuzz ${targets} ${sources})
target_include_directories(dsec-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(dsec-fuzz PRIVATE SPDLOG_FMT_EXTERNAL)

# libFuzzer without its main(), since ours chooses the target.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(ZLIB REQUIRED)
target_link_libraries(dsec-fuzz PRIVATE ${libfuzzer} Boost::json BZip2::BZip2 CURL::libcurl fmt::fmt
  LibArchive::LibArchive LibLZMA::LibLZMA OpenSSL::Crypto PkgConfig::zstd ZLIB::ZLIB)
