# The library dsec_NAME, from every source in the calling folder but a program's *main.cpp.
function(dsec_component name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "(/|_)main\\.cpp$")
  add_library(dsec_${name} STATIC ${sources})
  target_include_directories(dsec_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(dsec_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Links the bytes of `file` into `target`, between the symbols NAME_begin and NAME_end.
function(dsec_embed target name file)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER} -c -DBEGIN=${name}_begin -DEND=${name}_end -DFILE="${file}"
            ${PROJECT_SOURCE_DIR}/cmake/embed.S -o ${object}
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.S
    VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()
