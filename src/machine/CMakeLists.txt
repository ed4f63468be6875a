dsec_component(machine PUBLIC dsec_wire PRIVATE dsec_jail)
dsec_helper_program(dsec-init main.cpp dsec_machine)
# An emulated machine copies and unpacks every byte of it.
if(NOT DSEC_SANITIZE)
  target_link_options(dsec-init PRIVATE -s)
endif()
