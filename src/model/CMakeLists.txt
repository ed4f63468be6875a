dsec_component(model PUBLIC dsec_base)
