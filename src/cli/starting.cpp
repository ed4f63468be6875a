#include "cli/starting.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "base/text.h"
#include "base/units.h"

namespace dsec::cli {
namespace {

// For a shell's background job to get as far as its announcement.
constexpr double unannounced_seconds = 0.3;
constexpr double longest_start_seconds = 60;

using SocketCall = int (*)(int, const sockaddr*, socklen_t);

Fd at_announcement(const std::string& state_dir, SocketCall call) {
  std::error_code ignored;
  const std::string path = std::filesystem::absolute(state_dir + "/", ignored).lexically_normal();
  sockaddr_un address = {.sun_family = AF_UNIX};
  concat("dsec-starting-", std::hash<std::string>()(path))
      .copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Fd opened(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (call(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    opened.reset();
  return opened;
}

void await_local_server() {
  const char* const url = secure_getenv("DSEC_URL");
  if (url != nullptr && *url != '\0') return;
  const std::string state_dir = default_state_dir();
  const Clock::time_point began = Clock::now();
  while (access((state_dir + "/server.url").c_str(), F_OK) != 0 && errno == ENOENT) {
    const bool is_announced = at_announcement(state_dir, ::connect).is_open();
    if (seconds_since(began) > (is_announced ? longest_start_seconds : unannounced_seconds)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

Fd announce_start(const std::string& state_dir) { return at_announcement(state_dir, bind); }

Result<Endpoint> await_endpoint() {
  await_local_server();
  return find_endpoint();
}

}  // namespace dsec::cli
