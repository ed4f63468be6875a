dsec_component(dockerfile
  PUBLIC dsec_compression dsec_service
  PRIVATE dsec_digest dsec_json LibArchive::LibArchive)
