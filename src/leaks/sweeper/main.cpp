// dsec-sweep: finds and removes leaks from inside a sandbox, so that what parses an image's files
// has no more rights than they have.

#include <unistd.h>

#include <new>

#include "base/file.h"
#include "leaks/sweeper/files.h"
#include "leaks/sweeper/inspection.h"
#include "leaks/sweeper/protocol.h"

namespace dsec::leaks {
namespace {

Result<> sweep(std::span<const std::string> arguments) {
  if (arguments.size() < 3) return invalid_request("usage: dsec-sweep MODE WORKDIR KEEP...");
  unlink(arguments[0].c_str());
  // The walk follows no link.
  const std::string workdir = real_path("", arguments[2]).value_or(arguments[2]);
  DSEC_ASSIGN(const Scope scope, Scope::make(workdir, arguments.subspan(3)));
  DSEC_ASSIGN(const Plan plan, inspect(scope));
  if (arguments[1] == scrub_mode) DSEC_TRY(plan.carry_out(scope));
  std::string report;
  for (const Leak& leak : plan.leaks) {
    for (const auto field : {name_of(leak.kind), {leak.path.data}, {leak.detail}}) {
      report.append(field).push_back('\0');
    }
  }
  return write_all(STDOUT_FILENO, report);
}

}  // namespace
}  // namespace dsec::leaks

int main(int argc, char** argv) {
  using namespace dsec::leaks;
  const std::vector<std::string> arguments(argv, argv + argc);
  dsec::Result<> swept;
  try {
    swept = sweep(arguments);
  } catch (const std::bad_alloc&) {
    swept = dsec::invalid_request("the files need more memory than there is");
  }
  if (swept) _exit(0);
  dsec::best_effort(dsec::write_all(STDERR_FILENO, swept.error().message));
  _exit(swept.error().system_errno == EIO ? exit_read_failed : exit_refused);
}
