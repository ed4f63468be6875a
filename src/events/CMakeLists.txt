dsec_component(events PUBLIC dsec_model PRIVATE dsec_json)
