dsec_component(http PUBLIC dsec_async PRIVATE dsec_json Boost::url OpenSSL::SSL)
