# The dashboard's files, for dsec to carry inside itself.
set(assets index.html app.css app.js terminal.js screen.js licenses.txt)
list(TRANSFORM assets PREPEND ${CMAKE_CURRENT_BINARY_DIR}/ OUTPUT_VARIABLE outputs)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(
  OUTPUT ${outputs}
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/build-web ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ${sources} package-lock.json tsconfig.json ${PROJECT_SOURCE_DIR}/scripts/build-web
  VERBATIM)

add_library(dsec_web STATIC)
set_target_properties(dsec_web PROPERTIES LINKER_LANGUAGE CXX)
foreach(asset IN LISTS assets)
  string(MAKE_C_IDENTIFIER web_${asset} name)
  dsec_embed(dsec_web ${name} ${CMAKE_CURRENT_BINARY_DIR}/${asset})
endforeach()
