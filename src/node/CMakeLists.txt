dsec_component(node PUBLIC dsec_async dsec_wire dsec_json dsec_events PRIVATE dsec_layers)
