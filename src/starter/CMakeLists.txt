# Both run inside images, beside any C library or none, so they take none of the project's options.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" COMPILE_DEFINITIONS "" LINK_OPTIONS "")
add_compile_options(-O2 -Wall -Wextra -Werror -Wno-missing-field-initializers -fPIC -fno-exceptions
                    -fno-stack-protector -fvisibility=hidden -U_FORTIFY_SOURCE)
include_directories(${PROJECT_SOURCE_DIR}/src)

add_executable(dsec-starter main.cpp serve.cpp)
target_link_options(dsec-starter PRIVATE -static-pie -s)

# It names no library: the interpreter that loads it has every symbol.
add_library(dsec-python-starter MODULE python_module.cpp serve.cpp)
target_link_options(dsec-python-starter PRIVATE -nostdlib -s)

set_target_properties(dsec-starter dsec-python-starter PROPERTIES
  PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
