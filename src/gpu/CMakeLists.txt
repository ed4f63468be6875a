find_package(yaml-cpp REQUIRED)
dsec_component(gpu PUBLIC dsec_async dsec_model PRIVATE dsec_jail yaml-cpp)
