dsec_component(dockerfile PUBLIC dsec_service PRIVATE dsec_json LibArchive::LibArchive OpenSSL::Crypto)
