find_package(ZLIB REQUIRED)
dsec_component(api
  PUBLIC dsec_auth dsec_cluster dsec_dockerfile dsec_http dsec_leaks dsec_service dsec_telemetry
  PRIVATE dsec_web dsec_digest dsec_json Boost::json LibArchive::LibArchive ZLIB::ZLIB)
dsec_embed(dsec_api dsec_openapi ${PROJECT_SOURCE_DIR}/docs/openapi.yaml)
