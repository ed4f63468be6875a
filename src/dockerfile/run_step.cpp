#include "async/text_source.h"
#include "base/text.h"
#include "dockerfile/box_files.h"
#include "dockerfile/cache_key.h"
#include "dockerfile/run_output.h"
#include "dockerfile/steps.h"
#include "json/json.h"

namespace dsec::dockerfile {
namespace {

std::string as_glob(std::string_view path) {
  std::string glob;
  for (const char letter : path) {
    if (std::string_view("*?[\\").contains(letter)) glob += '\\';
    glob += letter;
  }
  return glob;
}

// Gives the globs that the pack must leave out.
Task<Result<std::vector<std::string>>> prepare(const Box& box, const RunAction& run) {
  if (run.script) {
    const FileRequest request = {.path = run.script->name, .mode = 0755};
    TextSource text(run.script->content);
    DSEC_CO_TRY(co_await box.sandboxes.write_file(box.caller, box.id, request, text));
  }
  std::vector<std::string> exclude;
  const std::string root;
  for (const CacheMount& cache : run.caches) {
    // The parents stay in the image, so they must not be the cache's owner's.
    DSEC_CO_TRY(co_await make_directory(box, cache.path, root));
    DSEC_CO_ASSIGN(const Destination place, co_await locate(box, cache.path));
    if (place.directory.empty()) co_return invalid_request("a cache mount's target leads to /");
    DSEC_CO_TRY(co_await hand_over(box, place.directory, cache.owner, cache.mode));
    exclude.push_back(as_glob("/" + place.directory));
  }
  co_return exclude;
}

Task<Result<>> execute(Site& site, const Box& box, const RunAction& run) {
  // A main process does not keep a sandbox from being idle, so it ends soon after a dead server.
  const std::string process(main_process_id);
  CommandSpec spec = {.argv = run.argv,
                      .env = run.env,
                      .user = run.user,
                      .timeout = site.request().step_timeout,
                      .merge_stderr = true,
                      .id = process,
                      .lossless = true};
  spec.env.insert(run.proxies.begin(), run.proxies.end());
  DSEC_CO_TRY(co_await box.sandboxes.spawn(box.caller, box.id, spec));
  const OutputCursor start;
  DSEC_CO_ASSIGN(const std::unique_ptr<OutputStream> stream,
                 co_await box.sandboxes.follow(box.caller, box.id, process, start));
  for (RunOutput output;;) {
    DSEC_CO_ASSIGN(const OutputStream::Item item, co_await stream->next());
    const auto* chunk = std::get_if<OutputChunk>(&item);
    std::string text = chunk != nullptr ? output.add(chunk->bytes.data) : output.finish();
    DSEC_CO_TRY(co_await site.reporter().print(std::move(text)));
    if (chunk == nullptr) co_return output.judge(std::get<CommandResult>(item), site.request());
  }
}

// Docker ends them with the command. In an image with no shell they run on until the pack, which
// still takes the disk at one instant.
Task<Result<>> kill_leftovers(const Box& box) {
  const CommandSpec spec = {.argv = {"/bin/sh", "-c", "kill -9 -1"}, .cwd = "/", .timeout = 10};
  DSEC_CO_TRY(co_await box.sandboxes.run(box.caller, box.id, spec));
  co_return Result<>();
}

}  // namespace

Task<Result<Held>> run_step(Site& site, const Held& parent, const RunAction& run) {
  const std::optional<NetworkRules>& network = site.request().network;
  const bool is_online = network && !run.is_offline;
  // What a step may fetch can change what it makes.
  const std::string name = cache_name(parent.digest + (is_online ? json::dump(*network) : ""), run);
  DSEC_CO_ASSIGN(const std::optional<Held> cached, co_await site.recall(name));
  DSEC_CO_TRY(co_await site.reporter().announce(cached.has_value()));
  if (cached) co_return *cached;

  Held result;
  const Work work = [&](const Box& box) -> Task<Result<>> {
    DSEC_CO_ASSIGN(const std::vector<std::string> exclude, co_await prepare(box, run));
    DSEC_CO_TRY(co_await execute(site, box, run));
    DSEC_CO_TRY(co_await kill_leftovers(box));
    DSEC_CO_ASSIGN(result, co_await site.pack(box, exclude));
    co_return co_await site.remember(result, name);
  };
  DSEC_CO_TRY(co_await site.in_sandbox(parent.name, run.workdir, work, is_online));
  co_return result;
}

}  // namespace dsec::dockerfile
