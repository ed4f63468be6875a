#include "dockerfile/files/context.h"

#include "base/text.h"
#include "base/units.h"
#include "dockerfile/files/read_tar.h"
#include "dockerfile/syntax/source_text.h"

namespace dsec::dockerfile {
namespace {

constexpr uint64_t max_text_size = 4 * MiB;
constexpr size_t max_matches = 1'000'000;

// How a client sends a Dockerfile that lies outside the context, which no COPY should see.
constexpr std::string_view outside_prefix = ".dsec-dockerfile";

}  // namespace

Result<Context> Context::open(std::shared_ptr<Spool> tar, const std::string& dockerfile) {
  Result<std::optional<FileTree>> tree = read_tar(*tar, tar->whole(), *tar);
  if (!tree) return with_context(tree.error(), "the context");
  if (!*tree) return invalid_request("the context is empty, or is not a tar");
  Context context;
  context.spool_ = std::move(tar);
  context.tree_ = std::move(**tree);
  DSEC_ASSIGN(std::optional<std::string> text, context.read_text(dockerfile));
  // Docker looks for this spelling too.
  if (!text && dockerfile == "Dockerfile") {
    DSEC_ASSIGN(text, context.read_text("dockerfile"));
  }
  if (!text) return invalid_request(concat("the context has no file ", quote(dockerfile)));
  context.dockerfile_ = std::move(*text);
  DSEC_TRY(context.apply_ignore_file(dockerfile));
  return context;
}

Result<std::optional<std::string>> Context::read_text(const std::string& path) const {
  DSEC_ASSIGN(const std::string resolved, tree_.resolve(path));
  const Entry* entry = tree_.find(resolved);
  if (entry == nullptr || !S_ISREG(entry->mode)) return std::nullopt;
  if (entry->content.size > max_text_size) {
    return invalid_request(concat(quote(path), " has over ", max_text_size / MiB, " MiB"));
  }
  return spool_->read(entry->content);
}

Result<> Context::apply_ignore_file(const std::string& dockerfile) {
  for (const std::string& path : ignore_files_for(dockerfile)) {
    DSEC_ASSIGN(const std::optional<std::string> text, read_text(path));
    if (!text) continue;
    Result<IgnoreRules> rules = IgnoreRules::parse(*text);
    if (!rules)
      return with_context(rules.error(), path.starts_with(outside_prefix) ? ".dockerignore" : path);
    rules_ = std::move(*rules);
    break;
  }
  tree_.remove_if([&](const std::string& path) {
    return path.starts_with(outside_prefix) || rules_.ignores(path);
  });
  return {};
}

Result<std::vector<std::string>> Context::matches_of(const std::string& pattern) const {
  std::vector<std::string> paths = {""};
  for (const std::string_view part : split(pattern, '/')) {
    DSEC_ASSIGN(const Glob glob, Glob::parse(part));
    Tally tally;
    for (const std::string& parent : std::exchange(paths, {})) {
      DSEC_ASSIGN(const std::string directory, tree_.resolve(parent));
      for (const std::string& name : tree_.names_in(directory)) {
        if (!glob.matches(name)) continue;
        const std::string path = child_of(directory, name);
        DSEC_TRY(tally.add(path, Entry()));
        paths.push_back(path);
      }
      // Links to parents multiply the matches at each level.
      if (paths.size() > max_matches)
        return invalid_request(concat(quote(pattern), " matches over ", max_matches, " paths"));
    }
  }
  return paths;
}

Result<Source> Context::source_at(const std::string& path) const {
  DSEC_ASSIGN(const std::string resolved, tree_.resolve(path));
  if (tree_.find(resolved) == nullptr) {
    return invalid_request(concat(
        quote(path), resolved == path ? "" : concat(" leads to ", quote(resolved), ", which"),
        " is not in the context", rules_.ignores(resolved) ? ": .dockerignore leaves it out" : ""));
  }
  Source source = {.name = last_name_of(path), .members = tree_.members(resolved), .spool = spool_};
  for (auto& [name, entry] : source.members) entry.uid = entry.gid = 0;
  return source;
}

Result<Sources> Context::select(const std::vector<std::string>& written) const {
  Sources sources;
  Tally tally;
  for (const std::string& source : written) {
    std::vector<std::string> paths = {clean_path(source)};
    if (has_wildcards(paths.front())) {
      DSEC_ASSIGN(paths, matches_of(paths.front()));
    }
    for (const std::string& path : paths) {
      DSEC_ASSIGN(sources.emplace_back(), source_at(path));
      DSEC_TRY(tally.add(sources.back().members));
    }
  }
  return sources;
}

}  // namespace dsec::dockerfile
