dsec_component(backends PUBLIC dsec_async dsec_model PRIVATE dsec_jail)
