# dsec-sweep reads and cleans a file tree from inside a sandbox. It shares the rules with the
# server's side, which carries it inside itself.
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
find_library(CRYPTO_ARCHIVE libcrypto.a REQUIRED)
file(GLOB_RECURSE sweeper_sources CONFIGURE_DEPENDS sweeper/*.cpp rules/*.cpp)
list(FILTER sweeper_sources EXCLUDE REGEX "/main\\.cpp$")
dsec_join_sources(sweeper_sources)
add_library(dsec_sweeper STATIC ${sweeper_sources} ../dockerfile/files/glob.cpp
  ../dockerfile/syntax/source_text.cpp)
target_link_libraries(dsec_sweeper PUBLIC dsec_model PRIVATE ${ZLIB_ARCHIVE} ${CRYPTO_ARCHIVE})
dsec_helper_program(dsec-sweep sweeper/main.cpp dsec_sweeper)
# It is copied into /dev of each sandbox that it runs in.
target_link_options(dsec-sweep PRIVATE -Wl,--strip-debug)

file(GLOB sources CONFIGURE_DEPENDS *.cpp rules/*.cpp)
dsec_join_sources(sources)
add_library(dsec_leaks STATIC ${sources})
target_link_libraries(dsec_leaks PUBLIC dsec_service PRIVATE dsec_dockerfile)
dsec_embed(dsec_leaks dsec_sweep ${PROJECT_BINARY_DIR}/libexec/dsec-sweep)
