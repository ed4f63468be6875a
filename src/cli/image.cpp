#include "cli/image.h"

#include <filesystem>

#include "base/text.h"
#include "cli/connection.h"
#include "cli/import_display.h"
#include "cli/output.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

// The server opens the source, from a working directory of its own.
Result<std::string> with_absolute_path(std::string_view source) {
  if (source.contains("://")) return std::string(source);
  std::string_view scheme;
  for (const std::string_view known : {"oci:", "docker-archive:"}) {
    if (source.starts_with(known)) scheme = known;
  }
  std::error_code error;
  const auto path = std::filesystem::absolute(source.substr(scheme.size()), error);
  if (error) return invalid_request(concat("source ", quote(source), ": ", error.message()));
  return concat(scheme, path.native());
}

std::string short_digest(std::string_view digest) {
  return std::string(digest.substr(digest.find(':') + 1, 12));
}

std::vector<Row> details_of(const ImageInfo& image) {
  const ImageConfig& config = image.config;
  std::vector<Row> rows = {{"Name", image.name},
                           {"Digest", image.digest},
                           {"Age", age_text(image.created_at)},
                           {"Size", size_text(image.size)}};
  if (!config.user.empty()) rows.push_back({"User", config.user});
  if (!config.workdir.empty()) rows.push_back({"Workdir", config.workdir});
  if (!config.entrypoint.empty()) rows.push_back({"Entrypoint", json::dump(config.entrypoint)});
  if (!config.cmd.empty()) rows.push_back({"Cmd", json::dump(config.cmd)});
  for (const auto& [name, value] : config.env) rows.push_back({"Env", concat(name, "=", value)});
  for (const auto& [name, value] : config.labels) {
    rows.push_back({"Label", concat(name, "=", value)});
  }
  for (const LayerInfo& layer : image.layers) {
    rows.push_back({"Layer", concat(layer.digest, "  ", size_text(layer.size))});
  }
  return rows;
}

Result<ImageInfo> import_showing_progress(Client& client, const ImportRequest& request) {
  ImportDisplay display;
  const Images::OnProgress on_progress = [&](const ImportProgress& progress) -> Task<> {
    display.show(progress);
    co_return;
  };
  return block_on(client.images().import(me, request, on_progress));
}

}  // namespace

Result<int> run_image_import(const ImageImportOptions& options) {
  ImportRequest request = {.name = options.name};
  DSEC_ASSIGN(request.source, with_absolute_path(options.source));
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const ImageInfo image, import_showing_progress(client, request));
  if (options.json) return print_line(json::dump(image));
  return print_table({{image.name, image.digest}});
}

Result<int> run_image_ls(const ImageLsOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const auto images, block_on(client.images().list(me)));
  if (options.json) return print_line(json::dump(images));
  if (options.quiet) {
    for (const ImageInfo& image : images) DSEC_TRY(print_line(escaped(image.name)));
    return 0;
  }
  std::vector<Row> rows = {{"NAME", "DIGEST", "LAYERS", "SIZE", "AGE"}};
  for (const ImageInfo& image : images) {
    rows.push_back({image.name, short_digest(image.digest), concat(image.layers.size()),
                    size_text(image.size), age_text(image.created_at)});
  }
  return print_table(std::move(rows));
}

Result<int> run_image_inspect(const ImageInspectOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  DSEC_ASSIGN(const ImageInfo image, block_on(client.images().inspect(me, options.name)));
  return options.json ? print_line(json::dump(image)) : print_table(details_of(image));
}

Result<int> run_image_rm(const ImageRmOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  int code = 0;
  for (const std::string& name : options.names) {
    if (const Result<> removed = block_on(client.images().remove(me, name))) {
      DSEC_TRY(print_line(escaped(name)));
    } else {
      report(removed.error().message);
      code = exit_failed;
    }
  }
  return code;
}

}  // namespace dsec::cli
