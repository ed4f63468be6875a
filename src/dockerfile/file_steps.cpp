#include <algorithm>

#include "dockerfile/box_files.h"
#include "dockerfile/cache_key.h"
#include "dockerfile/steps.h"

namespace dsec::dockerfile {
namespace {

// Gives whether it changed anything.
using Change = std::function<Task<Result<bool>>(const Box&)>;

// A missing or forbidden file is the Dockerfile's fault, not a missing image or a caller's rights.
Result<> blame_the_dockerfile(Result<> result) {
  const bool is_about_a_file = !result && (result.error().code == ErrorCode::not_found ||
                                           result.error().code == ErrorCode::permission_denied);
  return is_about_a_file ? invalid_request(std::move(result.error().message)) : result;
}

Task<Result<>> work_on_files(Site& site, const Held& image, const Work& work) {
  const Work blamed = [&](const Box& box) -> Task<Result<>> {
    co_return blame_the_dockerfile(co_await work(box));
  };
  const std::string root = "/";
  co_return co_await site.in_sandbox(image.name, root, blamed);
}

Task<Result<Held>> apply(Site& site, const Held& parent, const std::string& name,
                         const Change& change) {
  Held result = parent;
  const Work work = [&](const Box& box) -> Task<Result<>> {
    DSEC_CO_ASSIGN(const bool changed, co_await change(box));
    const std::vector<std::string> exclude;
    if (changed) {
      DSEC_CO_ASSIGN(result, co_await site.pack(box, exclude));
    }
    co_return Result<>();
  };
  DSEC_CO_TRY(co_await work_on_files(site, parent, work));
  DSEC_CO_TRY(co_await site.remember(result, name));
  co_return result;
}

Task<Result<bool>> put_files(const Box& box, const CopyAction& copy, const Sources& sources) {
  DSEC_CO_ASSIGN(const Destination destination, co_await locate(box, copy.destination));
  std::optional<Owner> owner;
  if (!copy.owner.empty()) {
    DSEC_CO_ASSIGN(owner, co_await look_up_owner(box, copy.owner));
  }
  auto arrange = [&] { return lay_out(copy, sources, destination, owner); };
  DSEC_CO_ASSIGN(const std::vector<Placed> files, co_await box.workers.run(arrange));
  DSEC_CO_TRY(co_await upload(box, destination, files));
  co_return !files.empty();
}

Task<Result<Held>> copy_sources(Site& site, const Held& parent, const CopyAction& copy,
                                Sources& sources) {
  auto complete = [&]() -> Result<std::string> {
    DSEC_ASSIGN(Sources heredocs, sources_of(copy.heredocs, site.spool_options()));
    std::ranges::move(heredocs, std::back_inserter(sources));
    return cache_name(parent.digest, copy, sources);
  };
  DSEC_CO_ASSIGN(const std::string name, co_await site.workers().run(complete));
  DSEC_CO_ASSIGN(const std::optional<Held> cached, co_await site.recall(name));
  DSEC_CO_TRY(co_await site.reporter().announce(cached.has_value()));
  if (cached) co_return *cached;
  if (sources.empty()) {
    DSEC_CO_TRY(co_await site.reporter().print("note: no file matches\n"));
    co_return parent;
  }
  auto unpack = [&] { return unpack_archives(sources, site.spool_options()); };
  if (copy.unpacks) DSEC_CO_TRY(co_await site.workers().run(unpack));
  const Change change = [&](const Box& box) { return put_files(box, copy, sources); };
  co_return co_await apply(site, parent, name, change);
}

// Freeing a large spool blocks.
Task<> discard(Site& site, Sources& sources) {
  auto clear = [&] {
    sources.clear();
    return Result<>();
  };
  best_effort(co_await site.workers().run(clear));
}

}  // namespace

Task<Result<Held>> workdir_step(Site& site, const Held& parent, const WorkdirAction& workdir) {
  const std::string name = cache_name(parent.digest, workdir);
  DSEC_CO_ASSIGN(const std::optional<Held> cached, co_await site.recall(name));
  DSEC_CO_TRY(co_await site.reporter().announce(cached.has_value()));
  if (cached) co_return *cached;
  const Change change = [&](const Box& box) {
    return make_directory(box, workdir.path, workdir.owner);
  };
  co_return co_await apply(site, parent, name, change);
}

Task<Result<Held>> copy_step(Site& site, const Held& parent, const CopyAction& copy,
                             const Context& context) {
  auto select = [&] { return context.select(copy.sources); };
  DSEC_CO_ASSIGN(Sources sources, co_await site.workers().run(select));
  Result<Held> result = co_await copy_sources(site, parent, copy, sources);
  co_await discard(site, sources);
  co_return result;
}

Task<Result<Held>> copy_from_step(Site& site, const Held& parent, const CopyAction& copy,
                                  const Held& origin) {
  const std::string alias = cache_alias(parent.digest, copy, origin.digest);
  DSEC_CO_ASSIGN(const std::optional<Held> cached, co_await site.recall(alias));
  if (cached) {
    DSEC_CO_TRY(co_await site.reporter().announce(true));
    co_return *cached;
  }
  Sources sources;
  const Work fetch = [&](const Box& box) -> Task<Result<>> {
    DSEC_CO_ASSIGN(sources, co_await download_sources(site, box, copy));
    co_return Result<>();
  };
  DSEC_CO_TRY(co_await work_on_files(site, origin, fetch));
  Result<Held> result = co_await copy_sources(site, parent, copy, sources);
  co_await discard(site, sources);
  if (result) DSEC_CO_TRY(co_await site.remember(*result, alias));
  co_return result;
}

}  // namespace dsec::dockerfile
