dsec_component(wire PUBLIC dsec_model)
