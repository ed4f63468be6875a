#include "node/grading/prying_links.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "jail/helper/path_walk.h"
#include "node/grading/path_roles.h"

namespace dsec::node {
namespace {

using backends::Difference;
using jail::WalkedEntry;

// Others off the disk can lead back to it, as /proc/self/root and /dev/fd do.
constexpr auto harmless_targets =
    std::to_array<std::string_view>({"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
                                     "/dev/stdout", "/dev/stderr", "/proc/mounts"});

std::string_view top_of(std::string_view path) { return path.substr(0, path.find('/', 1)); }

// Follows links in the tree that the verifier would get.
class LinkJudge {
 public:
  LinkJudge(backends::Comparison& disk, std::span<const Difference> differences,
            std::span<const Verdict> verdicts, const ReservedPaths& reserved)
      : disk_(disk), differences_(differences), verdicts_(verdicts), reserved_(reserved) {}

  // One that cannot be followed to its end counts, and so does one that passes any of `prying`.
  Result<bool> pries(const std::string& link, const std::set<std::string>& prying) {
    const Result<jail::Walk> walk = jail::walk_path(
        link, jail::LastLink::follow, [&](const std::string& path) { return look_up(path); });
    if (!walk && walk.error().code == ErrorCode::invalid_request) return true;
    DSEC_TRY(walk);
    const auto is_barred = [&](const std::string& path) {
      return is_secret(path) || prying.contains(path);
    };
    if (is_secret(walk->end) || std::ranges::any_of(walk->links, is_barred)) return true;
    if (!holds_secret(walk->end)) return false;
    // A package of a workspace is linked to, and hidden tests are placed in it.
    return walk->mode == 0 || top_of(walk->end) != top_of(link) ||
           role_of(walk->end, false, reserved_.workdir).is_held_back;
  }

 private:
  bool is_secret(std::string_view path) const {
    for (; !path.empty(); path = jail::parent_path(path)) {
      if (reserved_.secrets.contains(path)) return true;
    }
    return false;
  }

  bool holds_secret(const std::string& directory) const {
    const std::string start = concat(directory, "/");
    const auto next = reserved_.secrets.lower_bound(start);
    return next != reserved_.secrets.end() && next->starts_with(start);
  }

  Result<WalkedEntry> look_up(const std::string& path) {
    if (reserved_.placed.contains(path)) return WalkedEntry{S_IFREG};
    WalkedEntry entry;
    const auto found = std::ranges::lower_bound(differences_, path, {}, &Difference::path);
    if (found != differences_.end() && found->path == path &&
        verdicts_[found - differences_.begin()].let_in) {
      entry.mode = found->after.mode;
      if (!S_ISLNK(entry.mode)) return entry;
      DSEC_ASSIGN(entry.link_target, disk_.read(*found, backends::Side::after));
    } else {
      DSEC_ASSIGN(const auto kept, disk_.in_baseline(path));
      if (kept) entry = {kept->mode, kept->link_target};
    }
    if (std::ranges::count(harmless_targets, entry.link_target) > 0) return WalkedEntry{S_IFCHR};
    return entry;
  }

  backends::Comparison& disk_;
  std::span<const Difference> differences_;
  std::span<const Verdict> verdicts_;
  const ReservedPaths& reserved_;
};

}  // namespace

Result<std::vector<size_t>> find_prying_links(backends::Comparison& disk,
                                              std::span<const Difference> differences,
                                              std::span<const Verdict> verdicts,
                                              const ReservedPaths& reserved) {
  std::vector<size_t> found;
  if (reserved.secrets.empty()) return found;
  LinkJudge judge(disk, differences, verdicts, reserved);
  std::set<std::string> prying;
  // A link that passes a prying one leads somewhere else once that is left out. Its walk has all
  // the links that those in it pass, so a second round finds the last of them.
  for (int round = 0; round < 2 && (round == 0 || !found.empty()); ++round) {
    for (size_t at = 0; at < differences.size(); ++at) {
      const std::string& path = differences[at].path;
      if (!verdicts[at].let_in || !S_ISLNK(differences[at].after.mode) || prying.contains(path))
        continue;
      DSEC_ASSIGN(const bool pries, judge.pries(path, prying));
      if (!pries) continue;
      prying.insert(path);
      found.push_back(at);
    }
  }
  return found;
}

}  // namespace dsec::node
