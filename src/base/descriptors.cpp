#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/syscall.h"

namespace dsec {

Result<std::pair<Fd, Fd>> make_pipe(int flags) {
  std::array<int, 2> ends{};
  DSEC_TRY(DSEC_SYS("pipe", pipe2(ends.data(), flags | O_CLOEXEC)));
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

Result<std::pair<Fd, Fd>> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  DSEC_TRY(DSEC_SYS("socketpair", socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data())));
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

Result<> set_non_blocking(int fd) {
  DSEC_TRY(DSEC_SYS("fcntl", fcntl(fd, F_SETFL, O_NONBLOCK)));
  return {};
}

Result<> keep_only_descriptors(std::span<const std::pair<int, int>> moves, int& report,
                               bool keep_report) {
  int above = 0;
  for (const auto& move : moves) above = std::max(above, move.second + 1);
  auto lift = [&](int fd) {
    return fd >= above ? fd : DSEC_SYS("dup", fcntl(fd, F_DUPFD_CLOEXEC, above));
  };

  // Sources go out of the way first, or one move could overwrite the source of the next.
  std::array<int, 16> sources{};
  if (moves.size() > sources.size()) return system_failure("keep descriptors", E2BIG);
  DSEC_ASSIGN(report, lift(report));
  for (size_t index = 0; index < moves.size(); ++index) {
    DSEC_ASSIGN(sources[index], lift(moves[index].first));
  }
  if (above > 0) DSEC_TRY(DSEC_SYS("close_range", close_range(0, above - 1, 0)));
  for (size_t index = 0; index < moves.size(); ++index) {
    DSEC_TRY(DSEC_SYS("dup2", dup2(sources[index], moves[index].second)));
  }
  if (keep_report && report > above) {
    DSEC_ASSIGN(report, DSEC_SYS("dup3", dup3(report, above, O_CLOEXEC)));
  }
  DSEC_TRY(DSEC_SYS("close_range", close_range(keep_report ? above + 1 : above, ~0U, 0)));
  return {};
}

}  // namespace dsec
