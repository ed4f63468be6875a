dsec_component(meta PUBLIC dsec_base PRIVATE SQLite::SQLite3 Threads::Threads)
