dsec_component(meta PUBLIC dsec_base dsec_json PRIVATE CURL::libcurl SQLite::SQLite3 Threads::Threads)
