#include "cli/images/scrub_many.h"

#include <algorithm>

#include "async/for_each.h"
#include "base/text.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "cli/starting.h"
#include "cli/status_line.h"
#include "json/json.h"
#include "service/leak_client.h"

namespace dsec::cli {
namespace {

constexpr int64_t most_parallel = 256;

enum class ScrubState : uint8_t { scrubbed, skipped, failed };
constexpr auto names_of(ScrubState /*tag*/) {
  return std::to_array<std::string_view>({"scrubbed", "skipped", "failed"});
}

struct Scrub {
  std::string source;
  std::string name;
  ScrubState state = ScrubState::scrubbed;
  std::vector<Leak> removed;
  std::optional<Error> error;

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("name", self.name);
    visit("state", self.state);
    visit("removed", self.removed);
    visit("error", self.error);
  }
};

std::vector<Scrub> scrubs_for(const std::vector<ImageInfo>& images,
                              const ImageScrubOptions& options) {
  std::map<std::string_view, double> made_at;
  for (const ImageInfo& image : images) made_at[image.name] = image.created_at;
  std::vector<Scrub> scrubs;
  for (const ImageInfo& image : images) {
    if (!image.name.starts_with(options.source) || image.name.starts_with(options.name)) continue;
    Scrub scrub = {.source = image.name,
                   .name = options.name + image.name.substr(options.source.size())};
    const auto clean = made_at.find(scrub.name);
    const bool is_done = clean != made_at.end() && clean->second >= image.created_at;
    if (is_done && !options.refresh) scrub.state = ScrubState::skipped;
    scrubs.push_back(std::move(scrub));
  }
  return scrubs;
}

std::string text_of(const Scrub& scrub) {
  if (scrub.error) return escaped(concat("failed  ", scrub.source, ": ", scrub.error->message));
  std::string text = escaped(concat("scrubbed  ", scrub.name));
  for (const Leak& leak : scrub.removed) {
    text += concat("\n  ", name_of(leak.kind), "  ", escaped(leak.path.data));
  }
  return text;
}

Task<Result<>> scrub_all(const LeakClient& client, std::vector<Scrub>& scrubs,
                         const ImageScrubOptions& options) {
  Result<int> printed;
  int64_t left = std::ranges::count(scrubs, ScrubState::scrubbed, &Scrub::state);
  auto status_text = [&] { return concat("scrubbing: ", count_text(left, "image"), " left"); };
  StatusLine status(status_text());
  const std::function<Task<>(size_t)> step = [&](size_t index) -> Task<> {
    Scrub& scrub = scrubs[index];
    if (!printed || scrub.state == ScrubState::skipped) co_return;
    const ScrubRequest request = {.source = scrub.source,
                                  .name = scrub.name,
                                  .keep = options.keep,
                                  .workdir = options.workdir};
    Result<ScrubResult> result = co_await client.scrub(request);
    if (result) {
      scrub.removed = std::move(result->removed);
    } else {
      scrub.state = ScrubState::failed;
      scrub.error = result.error();
    }
    --left;
    status.set(status_text());
    if (printed && !options.json) printed = status.print_line(text_of(scrub));
  };
  const auto at_once = static_cast<size_t>(options.parallel.value_or(default_parallel_scrubs));
  co_await for_each_index(scrubs.size(), at_once, step);
  DSEC_CO_TRY(printed);
  co_return Result<>();
}

}  // namespace

Result<int> scrub_by_prefix(const ImageScrubOptions& options) {
  if (options.parallel && (*options.parallel < 1 || *options.parallel > most_parallel)) {
    return invalid_request(concat("--parallel must be from 1 to ", most_parallel));
  }
  if (options.source.starts_with(options.name)) {
    return invalid_request(
        "with --prefix, SOURCE must not begin with NAME, which tells the images that are done");
  }
  DSEC_ASSIGN(const Endpoint endpoint, await_endpoint());
  DSEC_ASSIGN(const auto images, block_on(Client(endpoint).images().list(me)));
  std::vector<Scrub> scrubs = scrubs_for(images, options);
  if (scrubs.empty()) return not_found("no image to scrub begins with " + quote(options.source));
  const LeakClient client(endpoint);
  DSEC_TRY(block_on(scrub_all(client, scrubs, options)));

  auto count = [&](ScrubState state) { return std::ranges::count(scrubs, state, &Scrub::state); };
  const std::string summary =
      concat(count(ScrubState::scrubbed), " scrubbed, ", count(ScrubState::skipped), " skipped, ",
             count(ScrubState::failed), " failed");
  DSEC_TRY(print_line(options.json ? json::dump(scrubs) : summary));
  return count(ScrubState::failed) > 0 ? exit_failed : 0;
}

}  // namespace dsec::cli
