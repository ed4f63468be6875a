#include <archive.h>
#include <archive_entry.h>

#include "api/native/routes.h"
#include "base/random.h"
#include "base/text.h"
#include "dockerfile/files/spooled_tar.h"
#include "http/errors.h"
#include "json/limits.h"

// Imports from the output of `docker save`, which the client sends and the server need not see.
namespace dsec::api {
namespace {

constexpr uint64_t largest_archive = 256 * GiB;
constexpr size_t largest_manifest = 4 * MiB;
constexpr size_t most_loaded_names = 1024;

struct SavedImage {
  std::optional<std::vector<std::string>> tags;

  static void fields(auto& self, auto&& visit) { visit("RepoTags", self.tags); }
};

Result<std::string> read_manifest(const dockerfile::Spool& spool) {
  dockerfile::SpooledTar tar(spool, spool.whole());
  const std::optional<Error>& read_error = tar.input().error();
  int status = tar.open();
  for (archive_entry* entry = nullptr; status >= ARCHIVE_WARN;) {
    status = archive_read_next_header(tar.get(), &entry);
    if (status == ARCHIVE_EOF || status < ARCHIVE_WARN) break;
    const char* const given = archive_entry_pathname(entry);
    const std::string_view name = given != nullptr ? given : "";
    if (name != "manifest.json" && name != "./manifest.json") continue;
    if (std::cmp_greater(archive_entry_size(entry), largest_manifest))
      return http::too_large("the archive's manifest.json", largest_manifest);
    std::string text(largest_manifest, '\0');
    text.resize(std::max<ssize_t>(archive_read_data(tar.get(), text.data(), text.size()), 0));
    if (read_error) return Failure(*read_error);
    return text;
  }
  if (read_error) return Failure(*read_error);
  return invalid_request(
      "the archive is not the whole output of `docker save`: it has no manifest.json");
}

Result<std::vector<ImportRequest>> imports_from(const dockerfile::Spool& spool) {
  DSEC_ASSIGN(const std::string manifest, read_manifest(spool));
  DSEC_TRY(json::check_value_count(manifest));
  DSEC_ASSIGN(const auto saved,
              json::parse<std::vector<SavedImage>>(manifest, json::Unknown::ignore));
  const std::string source = "docker-archive:" + spool.path();
  std::vector<ImportRequest> imports;
  for (const SavedImage& image : saved) {
    const std::vector<std::string> tags = image.tags.value_or(std::vector<std::string>());
    if (tags.empty() && saved.size() > 1)
      return invalid_request("an image with no name can only be loaded from an archive of its own");
    if (tags.empty()) imports.push_back({source, concat(untagged_prefix, random_hex(12))});
    for (const std::string& tag : tags)
      imports.push_back({saved.size() > 1 ? concat(source, ":", tag) : source, tag});
  }
  if (imports.size() > most_loaded_names)
    return invalid_request(
        concat("the archive has ", imports.size(), " names; the limit is ", most_loaded_names));
  return imports;
}

Result<> check_archive_size(uint64_t size) {
  return size > largest_archive ? http::too_large("the archive", largest_archive) : Result<>();
}

Task<Result<>> load(Call& call) {
  DSEC_CO_TRY(check_archive_size(call.exchange.stated_body_size().value_or(0)));
  WorkerPool& workers = call.services.build_workers;
  const dockerfile::Spool::Options options = {call.services.scratch_dir, largest_archive};
  DSEC_CO_ASSIGN(const auto spool, dockerfile::Spool::make(options));
  std::string piece(http::piece_bytes, '\0');
  for (;;) {
    DSEC_CO_ASSIGN(const size_t count, co_await call.exchange.read(piece));
    if (count == 0) break;
    DSEC_CO_TRY(check_archive_size(spool->whole().size + count));
    auto keep = [&] { return spool->append(std::string_view(piece).substr(0, count)); };
    DSEC_CO_TRY(co_await workers.run(keep));
  }
  auto survey = [&] { return imports_from(*spool); };
  DSEC_CO_ASSIGN(const std::vector<ImportRequest> imports, co_await workers.run(survey));

  // The path on the server is of our own choosing.
  Caller reader = call.caller;
  reader.is_operator = true;
  const Images::OnProgress unheard = [](const ImportProgress& /*progress*/) -> Task<> {
    co_return;
  };
  Result<std::vector<ImageInfo>> loaded;
  for (const ImportRequest& request : imports) {
    DSEC_CO_ASSIGN(ImageInfo image,
                   co_await call.services.images->import(reader, request, unheard));
    loaded->push_back(std::move(image));
  }
  co_return co_await call.reply_items(std::move(loaded), 201);
}

}  // namespace

std::vector<Route> load_routes() { return {{"POST", "/v1/loads", load}}; }

}  // namespace dsec::api
