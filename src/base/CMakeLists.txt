dsec_component(base PRIVATE spdlog::spdlog)
