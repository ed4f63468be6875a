dsec_component(backends PUBLIC dsec_async dsec_egress dsec_model PRIVATE dsec_jail)
