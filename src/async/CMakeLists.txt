dsec_component(async PUBLIC dsec_base Boost::headers Threads::Threads)
