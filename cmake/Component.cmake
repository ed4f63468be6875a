option(DSEC_JOIN "Compile several files of a folder at a time" ON)

# Replaces the sources in a list with files that each include several, so that library headers are
# parsed and instantiated less often. Under the sanitizers every object also has its own copy of the
# checks' data for those headers, which each process reads as it starts. CMake's unity builds would
# need private names to be unique.
function(dsec_join_sources list)
  if(NOT DSEC_JOIN)
    return()
  endif()
  execute_process(
    COMMAND /usr/bin/python3 -B ${PROJECT_SOURCE_DIR}/scripts/checks/join_sources.py
            ${CMAKE_CURRENT_BINARY_DIR}/joined ${${list}}
    OUTPUT_VARIABLE joined OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" joined "${joined}")
  set_source_files_properties(${joined} PROPERTIES COMPILE_OPTIONS -Wno-subobject-linkage)
  set(${list} ${joined} PARENT_SCOPE)
endfunction()

# The library dsec_NAME, from every source in the calling folder but a program's *main.cpp.
function(dsec_component name)
  cmake_parse_arguments(ARG "UNJOINED" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "(/|_)main\\.cpp$")
  if(NOT ARG_UNJOINED)
    dsec_join_sources(sources)
  endif()
  add_library(dsec_${name} STATIC ${sources})
  target_include_directories(dsec_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(dsec_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Links the bytes of `file` into `target`, between the symbols NAME_begin and NAME_end.
function(dsec_embed target name file)
  if(DSEC_HELPERS_FROM)
    string(REPLACE ${PROJECT_BINARY_DIR}/libexec/ ${DSEC_HELPERS_FROM}/ file ${file})
  endif()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER} -c -DBEGIN=${name}_begin -DEND=${name}_end -DFILE="${file}"
            ${PROJECT_SOURCE_DIR}/cmake/embed.S -o ${object}
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.S
    VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()

# A program that dsec carries inside itself. It is static, so that it needs nothing from an image and
# forks quickly; only the sanitizers force it to use the C library around it.
function(dsec_helper_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
  if(DSEC_SANITIZE)
    target_link_options(${name} PRIVATE -static-libasan -static-libubsan -static-libstdc++ -static-libgcc)
  else()
    target_link_options(${name} PRIVATE -static-pie)
  endif()
endfunction()
