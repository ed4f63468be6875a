#include "backends/container/difference_finder.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <tuple>

#include "backends/container/file_attributes.h"
#include "backends/container/file_lookup.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::backends {
namespace {

constexpr size_t most_differences = 1'000'000;
constexpr uint64_t most_path_bytes = 128 * MiB;

Failure too_many(std::string_view why) {
  return caused_by(Cause::sandbox, quota_exceeded(concat("too many files have changed: ", why)));
}

FileState state_of(const struct stat& status) {
  return {status.st_mode, S_ISREG(status.st_mode) ? static_cast<uint64_t>(status.st_size) : 0};
}

bool is_newer_file(const struct stat& after, const struct stat& before) {
  return S_ISREG(after.st_mode) && std::tie(after.st_mtim.tv_sec, after.st_mtim.tv_nsec) >
                                       std::tie(before.st_mtim.tv_sec, before.st_mtim.tv_nsec);
}

Result<> add_names(std::vector<std::string>& names, const Fd& dir) {
  if (!dir.is_open()) return {};
  DSEC_ASSIGN(std::vector<std::string> more, list_names(dir.get(), "."));
  std::ranges::move(more, std::back_inserter(names));
  return {};
}

// Where a directory of the upper finds its lower entries, if anything lies there.
Result<std::optional<std::string>> lower_path_of(const Fd& upper, const Fd& lower,
                                                 const std::string& lower_parent,
                                                 const std::string& name,
                                                 const struct stat& status) {
  DSEC_ASSIGN(const auto attributes, attributes_of(upper, name, status));
  if (overlay_mark(attributes, "opaque") == "y") return std::nullopt;
  if (const std::string redirect = overlay_mark(attributes, "redirect"); !redirect.empty())
    return redirect.starts_with('/') ? redirect : concat(lower_parent, "/", redirect);
  DSEC_ASSIGN(const struct stat below, status_if_any(lower, name));
  if (!S_ISDIR(below.st_mode)) return std::nullopt;
  return concat(lower_parent, "/", name);
}

}  // namespace

Result<std::vector<Difference>> DifferenceFinder::find() && {
  DSEC_TRY(compare_roots());
  while (!unread_.empty()) {
    const Directory next = std::move(unread_.back());
    unread_.pop_back();
    DSEC_TRY(blamed_on_sandbox(compare_entries(next)));
  }
  std::ranges::sort(found_, {}, &Difference::path);
  return std::move(found_);
}

Result<> DifferenceFinder::compare_roots() {
  Directory& root = unread_.emplace_back("", true, "", true);
  root.layers.resize(trees_.unshared.size());
  std::iota(root.layers.begin(), root.layers.end(), 0);
  if (scope_.lists && !scope_.lists("/")) return {};
  DSEC_ASSIGN(const struct stat before, status_of(trees_.baseline, "."));
  DSEC_ASSIGN(const struct stat after, status_of(trees_.upper, "."));
  DSEC_ASSIGN(const bool is_same,
              equality_.are_same({trees_.baseline, before}, {trees_.upper, after}, "."));
  return is_same ? Result<>() : add({"/", state_of(before), state_of(after)});
}

Result<DifferenceFinder::Opened> DifferenceFinder::open(const Directory& directory) const {
  Opened opened;
  const std::string& path = directory.path;
  DSEC_ASSIGN(opened.upper, directory.in_upper ? open_beneath(trees_.upper, path) : Fd());
  DSEC_ASSIGN(opened.lower,
              directory.lower_path ? open_beneath(trees_.lower, *directory.lower_path) : Fd());
  DSEC_ASSIGN(opened.baseline, directory.in_baseline ? open_beneath(trees_.baseline, path) : Fd());
  for (const size_t layer : directory.layers) {
    DSEC_ASSIGN(opened.layers.emplace_back(), open_beneath(trees_.unshared[layer], path));
  }
  return opened;
}

Result<> DifferenceFinder::compare_entries(const Directory& directory) {
  DSEC_ASSIGN(const Opened opened, open(directory));
  std::vector<std::string> names;
  DSEC_TRY(add_names(names, opened.upper));
  for (const Fd& layer : opened.layers) DSEC_TRY(add_names(names, layer));
  if (directory.is_replaced || !directory.in_baseline || directory.lower_path != directory.path) {
    DSEC_TRY(add_names(names, opened.lower));
    DSEC_TRY(add_names(names, opened.baseline));
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());

  for (const std::string& name : names) {
    DSEC_TRY(may_go_on_());
    const std::string path = concat(directory.path, "/", name);
    if (is_mount_point(path)) continue;
    const Result<> compared = compare_entry(directory, opened, name, path);
    if (compared) continue;
    // That failure is not about this file.
    DSEC_TRY(may_go_on_());
    return with_context(compared.error(), quote(path));
  }
  return {};
}

Result<> DifferenceFinder::compare_entry(const Directory& parent, const Opened& opened,
                                         const std::string& name, const std::string& path) {
  const bool is_listed = !scope_.lists || scope_.lists(path);
  const bool is_entered = !scope_.enters || scope_.enters(path);
  if (!is_listed && !is_entered) return {};
  if (path.size() >= PATH_MAX) return too_deep(path);

  DSEC_ASSIGN(const struct stat before, status_if_any(opened.baseline, name));
  DSEC_ASSIGN(struct stat after, status_if_any(opened.upper, name));
  const bool in_upper = after.st_mode != 0;
  if (!in_upper) {
    DSEC_ASSIGN(after, status_if_any(opened.lower, name));
  }
  // No snapshot keeps a socket.
  if (is_whiteout(after) || S_ISSOCK(after.st_mode)) after = {};
  if (before.st_mode == 0 && after.st_mode == 0) return {};
  const std::string lower_parent = parent.lower_path.value_or("");
  const std::string source = in_upper || after.st_mode == 0 ? "" : concat(lower_parent, "/", name);

  if (is_listed) {
    const Fd& dir = in_upper ? opened.upper : opened.lower;
    DSEC_ASSIGN(const bool is_same,
                equality_.are_same({opened.baseline, before}, {dir, after}, name));
    if (!is_same || (scope_.lists_newer_files && is_newer_file(after, before)))
      DSEC_TRY(add({path, state_of(before), state_of(after), source, is_same}));
  }
  if (!is_entered || (!S_ISDIR(before.st_mode) && !S_ISDIR(after.st_mode))) return {};

  Directory child = {.path = path,
                     .in_upper = in_upper && S_ISDIR(after.st_mode),
                     .in_baseline = S_ISDIR(before.st_mode),
                     .is_replaced = parent.is_replaced};
  if (child.in_upper) {
    DSEC_ASSIGN(child.lower_path,
                lower_path_of(opened.upper, opened.lower, lower_parent, name, after));
  } else if (S_ISDIR(after.st_mode)) {
    child.lower_path = source;
  }
  return enqueue(parent, opened, name, std::move(child));
}

Result<> DifferenceFinder::enqueue(const Directory& parent, const Opened& opened,
                                   const std::string& name, Directory child) {
  for (size_t index = 0; index < parent.layers.size(); ++index) {
    const Fd& dir = opened.layers[index];
    DSEC_ASSIGN(const struct stat status, status_if_any(dir, name));
    if (status.st_mode == 0) continue;
    if (!S_ISDIR(status.st_mode)) {
      child.is_replaced = true;
      continue;
    }
    DSEC_ASSIGN(const auto attributes, attributes_of(dir, name, status));
    if (overlay_mark(attributes, "opaque") == "y") child.is_replaced = true;
    child.layers.push_back(parent.layers[index]);
  }
  DSEC_TRY(count_memory(child.path.size()));
  unread_.push_back(std::move(child));
  return {};
}

Result<> DifferenceFinder::add(Difference difference) {
  if (found_.size() == most_differences) return too_many(concat("over ", most_differences));
  DSEC_TRY(count_memory(difference.path.size() + difference.source.size()));
  found_.push_back(std::move(difference));
  return {};
}

Result<> DifferenceFinder::count_memory(uint64_t bytes) {
  memory_ += bytes;
  if (memory_ <= most_path_bytes) return {};
  return too_many(concat("their paths pass ", most_path_bytes / MiB, " MiB"));
}

}  // namespace dsec::backends
