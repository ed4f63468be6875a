dsec_component(node PUBLIC dsec_async dsec_wire dsec_json PRIVATE dsec_layers)
