cmake_minimum_required(VERSION 3.25)
project(dsec VERSION 0.1.0 LANGUAGES CXX)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Component.cmake)

if(DSEC_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

# A folder uses only folders before it, and the front doors never use the node's side.
set(DSEC_SHARED base model json digest compression telemetry async http meta auth service)
set(DSEC_NODE_SIDE wire guest starter shim events jail machine resident layers egress gpu backends node)
set(DSEC_FRONT_DOORS cluster dockerfile leaks api)
foreach(folder IN LISTS DSEC_SHARED DSEC_NODE_SIDE DSEC_FRONT_DOORS ITEMS cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()

add_subdirectory(web)
add_subdirectory(bench/floor EXCLUDE_FROM_ALL)
add_subdirectory(bench/simulation EXCLUDE_FROM_ALL)

option(DSEC_TESTS "Build the unit tests" ON)
if(DSEC_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  # Only so that clang-tidy has commands for them. The preset `fuzz` builds them.
  file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*.cpp)
  add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_targets})
  target_link_libraries(fuzz_targets PRIVATE dsec_base)
endif()
