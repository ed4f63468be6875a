dsec_component(auth PUBLIC dsec_model PRIVATE OpenSSL::Crypto)
