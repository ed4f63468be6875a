dsec_component(guest PUBLIC dsec_wire)
dsec_helper_program(dsec-guest main.cpp dsec_guest)
