dsec_component(
  cli
  PUBLIC dsec_service
  PRIVATE dsec_node dsec_api dsec_auth dsec_cluster dsec_http dsec_backends dsec_dockerfile dsec_egress dsec_layers dsec_meta
          dsec_json OpenSSL::Crypto tomlplusplus::tomlplusplus LibArchive::LibArchive CLI11::CLI11 fmt::fmt)
dsec_embed(dsec_cli dsec_languages ${PROJECT_SOURCE_DIR}/deploy/fncall/languages.toml)
target_compile_definitions(dsec_cli PRIVATE DSEC_VERSION="${PROJECT_VERSION}")

add_executable(dsec main.cpp)
target_link_libraries(dsec PRIVATE dsec_cli)
