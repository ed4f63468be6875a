#include "dockerfile/files/source.h"

#include <ctime>

#include "base/text.h"
#include "dockerfile/files/read_tar.h"

namespace dsec::dockerfile {

Result<Sources> sources_of(const std::vector<InlineFile>& heredocs, const Spool::Options& options) {
  Sources sources;
  if (heredocs.empty()) return sources;
  DSEC_ASSIGN(const std::shared_ptr<Spool> spool, Spool::make(options));
  for (const InlineFile& file : heredocs) {
    Entry entry = {.mode = S_IFREG | 0644, .modified = {.tv_sec = std::time(nullptr)}};
    DSEC_ASSIGN(entry.content, spool->append(file.content));
    sources.push_back({.name = file.name, .members = {{"", entry}}, .spool = spool});
  }
  return sources;
}

Result<> unpack_archives(Sources& sources, const Spool::Options& options) {
  DSEC_ASSIGN(const std::shared_ptr<Spool> spool, Spool::make(options));
  Tally tally;
  for (Source& source : sources) {
    const Entry& top = source.members.front().second;
    if (!S_ISREG(top.mode)) continue;
    const Result<std::optional<FileTree>> tree = read_added_tar(*source.spool, top.content, *spool);
    if (!tree) return with_context(tree.error(), quote(source.name));
    if (!*tree) continue;
    source.members = (*tree)->members("");
    source.spool = spool;
    DSEC_TRY(tally.add(source.members));
  }
  return {};
}

}  // namespace dsec::dockerfile
