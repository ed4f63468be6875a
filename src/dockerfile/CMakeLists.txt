dsec_component(dockerfile PUBLIC dsec_service PRIVATE dsec_digest dsec_json dsec_xz LibArchive::LibArchive)
