dsec_component(backends PUBLIC dsec_async dsec_egress dsec_gpu dsec_model PRIVATE dsec_guest dsec_jail dsec_layers)
dsec_embed(dsec_backends dsec_starter ${PROJECT_BINARY_DIR}/libexec/dsec-starter)
dsec_embed(dsec_backends dsec_python_starter ${PROJECT_BINARY_DIR}/libexec/dsec-python-starter.so)
dsec_embed(dsec_backends dsec_warm_python ${CMAKE_CURRENT_SOURCE_DIR}/fncall/warm_python.py)
