dsec_component(json PUBLIC dsec_model Boost::json PRIVATE OpenSSL::Crypto)
