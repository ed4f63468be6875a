dsec_component(base UNJOINED)
# Only the log uses spdlog, and the static programs, which have no log, must not link it.
target_compile_definitions(dsec_base PRIVATE SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
