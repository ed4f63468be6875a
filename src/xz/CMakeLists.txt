dsec_component(xz PUBLIC dsec_base LibLZMA::LibLZMA)
