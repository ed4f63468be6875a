set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Designated initializers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# g++ 12 reports impossible overlaps in std::string, mispairs Asio's coroutine allocator, and loses
# track of whether a std::expected holds a value. clang-tidy reports uninitialised variables.
add_compile_options(-Wno-restrict -Wno-mismatched-new-delete -Wno-maybe-uninitialized)
add_compile_options(-fPIE -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-Wl,--gc-sections -Wl,-z,relro,-z,now)

option(DSEC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DSEC_SANITIZE_POINTERS "With those, check every use of a pointer" OFF)
if(DSEC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  if(NOT DSEC_SANITIZE_POINTERS)
    # These nearly double the time to compile, and ASan reports most of what they would.
    add_compile_options(-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr)
  endif()
  # ASan would guard each of UBSan's million records, which doubles the cost of every start. Our own
  # globals are std::array and string_view, whose bounds the library checks.
  add_compile_options(--param=asan-globals=0)
  # The checks mislead these, which the release build keeps.
  add_compile_options(-Wno-array-bounds -Wno-stringop-overflow)
  # Relocating the checks' data would take a third of each start.
  add_link_options(-fsanitize=address,undefined -no-pie)
endif()

option(DSEC_THREADS "Build with ThreadSanitizer" OFF)
set(DSEC_HELPERS_FROM "" CACHE PATH "Carry the helper programs of this folder, and build none")
if(DSEC_THREADS)
  # It warns of Asio's fences, which it ignores. The locks beside them give it the same order.
  add_compile_options(-fsanitize=thread -Wno-tsan)
  add_link_options(-fsanitize=thread -no-pie)
endif()

option(DSEC_FUZZ "Build tests/fuzz alone, with clang" OFF)
if(DSEC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  # The other builds judge warnings, and some of the options above are g++'s.
  add_compile_options(-w)
  add_link_options(-fsanitize=address,undefined)
endif()
