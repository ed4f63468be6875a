#include "layers/source/oci_document.h"

#include <ranges>
#include <set>

#include "base/text.h"

namespace dsec::layers {
namespace {

#if defined(__x86_64__)
constexpr std::string_view host_architecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view host_architecture = "arm64";
#else
#error "OCI's name for this architecture is needed here"
#endif

bool is_attestation(const Descriptor& entry) {
  return (entry.annotations && entry.annotations->contains("vnd.docker.reference.type")) ||
         (entry.platform && entry.platform->os == "unknown");
}

}  // namespace

Result<Descriptor> choose_by_platform(const Descriptors& entries) {
  const Descriptor* best = nullptr;
  const Descriptor* for_any = nullptr;
  std::set<std::string> others;
  for (const Descriptor& entry : entries) {
    if (is_attestation(entry)) continue;
    if (!entry.platform) {
      if (for_any == nullptr) for_any = &entry;
      continue;
    }
    const Platform& platform = *entry.platform;
    if (platform.os != "linux" || platform.architecture != host_architecture) {
      others.insert(quote(concat(platform.os, "/", platform.architecture)));
    } else if (best == nullptr || platform.variant < best->platform.value_or(platform).variant) {
      // The lowest variant runs on the most processors.
      best = &entry;
    }
  }
  if (best != nullptr) return *best;
  if (for_any != nullptr) return *for_any;
  constexpr size_t most_listed = 20;
  std::string offered;
  for (const std::string& other : others | std::views::take(most_listed)) offered += " " + other;
  return invalid_request(concat("the image has no build for linux/", host_architecture,
                                offered.empty() ? "" : ", only for", offered));
}

}  // namespace dsec::layers
