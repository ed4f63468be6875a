#include <fcntl.h>

#include "cli/command_line.h"
#include "cli/node_cache.h"
#include "cli/output.h"

namespace {

// Or the first socket would take the place of a standard stream that the caller has closed.
void fill_standard_streams() {
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

int main(int argc, char** argv) {
  fill_standard_streams();
  try {
    const bool serves_layers = argc == 1 && argv[0] == dsec::cli::layer_server_name;
    const dsec::Result<int> code = serves_layers
                                       ? dsec::cli::be_layer_server()
                                       : dsec::cli::run_command_line({argv + 1, argv + argc});
    if (code) return *code;
    dsec::cli::report(code.error().message);
  } catch (const std::exception& exception) {
    dsec::cli::report(exception.what());
  }
  return dsec::cli::exit_failed;
}
