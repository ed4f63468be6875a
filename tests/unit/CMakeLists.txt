find_package(GTest REQUIRED)

# Each folder here is the program NAME_test, which tests the component of that name.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(TRANSFORM all_sources REPLACE "/.*" "" OUTPUT_VARIABLE components)
list(REMOVE_DUPLICATES components)
foreach(component IN LISTS components)
  set(sources ${all_sources})
  list(FILTER sources INCLUDE REGEX "^${component}/")
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  dsec_join_sources(sources)
  add_executable(${component}_test ${sources})
  target_include_directories(${component}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${component}_test PRIVATE dsec_${component} GTest::gmock GTest::gtest_main)
  add_test(NAME ${component} COMMAND ${component}_test --gtest_brief=1)
  # Brief output names no test that aborts, so a stack trace has to.
  set_tests_properties(${component} PROPERTIES
    ENVIRONMENT_MODIFICATION "ASAN_OPTIONS=path_list_prepend:handle_abort=1")
endforeach()
