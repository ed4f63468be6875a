dsec_component(service PUBLIC dsec_async dsec_model PRIVATE dsec_http dsec_json)
