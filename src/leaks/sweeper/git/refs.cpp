#include "leaks/sweeper/git/refs.h"

#include "base/text.h"
#include "leaks/sweeper/files.h"

namespace dsec::leaks::git {

Result<Ref> Ref::read(const std::string& path) {
  constexpr std::string_view symbolic = "ref:";
  DSEC_ASSIGN(const std::string text, read_start(path, 8 * KiB));
  if (!text.starts_with(symbolic)) return Ref{.id = Id::from_hex(trim(text))};
  return Ref{.target = std::string(trim(std::string_view(text).substr(symbolic.size())))};
}

Result<Refs> Refs::read(const std::string& directory) {
  Refs refs;
  DSEC_ASSIGN(const std::vector<std::string> files, files_beneath(directory + "/refs"));
  for (const std::string& file : files) {
    DSEC_ASSIGN(refs.loose[file.substr(directory.size() + 1)], Ref::read(file));
  }
  DSEC_ASSIGN(const std::string text, read_whole(directory + "/packed-refs"));
  std::string* lines = &refs.packed_header;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    if (!line.starts_with('#') && !line.starts_with('^')) {
      const size_t space = line.find(' ');
      Ref& ref = refs.packed[std::string(line.substr(space + 1))];
      ref = {.id = Id::from_hex(line.substr(0, space))};
      if (!ref.id) return invalid_request("its packed-refs is damaged");
      lines = &ref.lines;
    }
    lines->append(line).push_back('\n');
  }
  return refs;
}

const Ref* Refs::find(const std::string& name) const {
  for (const auto* refs : {&loose, &packed}) {
    if (const auto found = refs->find(name); found != refs->end()) return &found->second;
  }
  return nullptr;
}

std::optional<Id> Refs::resolve(const Ref& ref) const {
  constexpr int most_hops = 5;  // as in git
  const Ref* at = &ref;
  for (int hops = 0; at != nullptr && !at->id && hops < most_hops; ++hops) at = find(at->target);
  return at == nullptr ? std::nullopt : at->id;
}

std::vector<Id> leading_ids(std::string_view text) {
  std::vector<Id> ids;
  for (std::string_view line : split(text, '\n')) {
    while (const auto id = Id::from_hex(line.substr(0, line.find_first_of(" \t")))) {
      if (*id != Id()) ids.push_back(*id);
      line.remove_prefix(std::min(line.find_first_of(" \t"), line.size() - 1) + 1);
    }
  }
  return ids;
}

}  // namespace dsec::leaks::git
