# It is loaded into QEMU, so it takes none of the project's options.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" COMPILE_DEFINITIONS "" LINK_OPTIONS "")
add_library(dsec-shim MODULE failed_writes.cpp shim.cpp)
target_include_directories(dsec-shim PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(dsec-shim PRIVATE -O2 -Wall -Wextra -Werror -Wno-missing-field-initializers
                       -fno-exceptions)
target_link_options(dsec-shim PRIVATE -nostdlib -s)
set_target_properties(dsec-shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
