#include "dockerfile/run_output.h"

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace dsec::dockerfile {
namespace {

constexpr size_t searched_size = 16 * KiB;
constexpr size_t shown_size = 2 * KiB;

// How the C library, apt, curl, busybox, Node and Go put it.
constexpr auto signs_of_no_network = std::to_array<std::string_view>(
    {"failure in name resolution", "Name or service not known", "Network is unreachable",
     "Temporary failure resolving", "Unable to locate package", "Could not resolve", "bad address",
     "unable to resolve host", "EAI_AGAIN", "ENOTFOUND", "dial tcp"});

size_t size_of_cut_letter(std::string_view text) {
  for (size_t size = 1; size <= std::min<size_t>(text.size(), 3); ++size) {
    const auto needed =
        static_cast<size_t>(std::countl_one(static_cast<unsigned char>(text[text.size() - size])));
    if (needed != 1) return needed > size ? size : 0;
  }
  return 0;
}

std::string describe(const CommandResult& result, const BuildRequest& request) {
  if (result.outcome == Outcome::timed_out) {
    return concat("ran past step_timeout, which is ", request.step_timeout, " s");
  }
  if (result.outcome == Outcome::out_of_memory) {
    return concat("ran out of memory: memory_limit_mb is ", request.memory_limit_mb);
  }
  if (result.signal) return concat("was killed by signal ", *result.signal);
  return concat("failed with exit code ", result.exit_code.value());
}

}  // namespace

std::string RunOutput::add(std::string_view bytes) {
  tail_ += bytes;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), searched_size));
  std::string ready = concat(unsent_, bytes);
  const size_t whole = ready.size() - size_of_cut_letter(ready);
  unsent_ = ready.substr(whole);
  ready.resize(whole);
  return ready;
}

Result<> RunOutput::judge(const CommandResult& result, const BuildRequest& request) const {
  if (result.outcome == Outcome::exited && result.exit_code == 0) return {};
  std::string message = "RUN " + describe(result, request);
  if (std::ranges::any_of(signs_of_no_network, [&](auto sign) { return tail_.contains(sign); })) {
    message += request.network ? " (the build's network rules may not allow what it fetches)"
                               : " (RUN has no network unless the build is given network rules)";
  }
  std::string shown(
      trim(std::string_view(tail_).substr(tail_.size() - std::min(tail_.size(), shown_size))));
  // Errors go to logs and terminals.
  std::ranges::replace_if(
      shown, [](unsigned char byte) { return (byte < ' ' && byte != '\n') || byte == 0x7F; }, ' ');
  // The CLI, which has shown the output, cuts the message at these words.
  return invalid_request(concat(message, shown.empty() ? "" : "; its output ends:\n", shown));
}

}  // namespace dsec::dockerfile
