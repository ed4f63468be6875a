foreach(name IN ITEMS nodes burst)
  add_executable(simulate-${name} ${name}.cpp)
  target_link_libraries(simulate-${name} PRIVATE dsec_cluster)
endforeach()
