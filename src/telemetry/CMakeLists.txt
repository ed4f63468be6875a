find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
dsec_component(telemetry PUBLIC dsec_base dsec_model PRIVATE ${PROMETHEUS_CORE})
