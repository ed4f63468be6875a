dsec_component(service PUBLIC dsec_auth dsec_async dsec_model PRIVATE dsec_http dsec_json)
