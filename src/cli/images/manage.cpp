#include "cli/images/manage.h"

#include "base/text.h"
#include "cli/connection.h"
#include "cli/output.h"
#include "cli/status_line.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

std::string short_digest(std::string_view digest) {
  return std::string(digest.substr(digest.find(':') + 1, 12));
}

std::string layer_text(const LayerInfo& layer) {
  std::string text = concat(layer.digest, "  ", size_text(layer.size), ", ",
                            size_text(layer.stored_size), " stored");
  if (!layer.merged_into.empty()) text += "; merged into " + short_digest(layer.merged_into);
  if (layer.shared_count > 0) text += "; shared with " + join(layer.shared_with, ", ");
  const int64_t unnamed = layer.shared_count - std::ssize(layer.shared_with);
  return unnamed > 0 ? concat(text, " and ", unnamed, " more") : text;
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
  if (!config.shell.empty()) rows.push_back({"Shell", json::dump(config.shell)});
  if (!config.exposed_ports.empty()) rows.push_back({"Ports", join(config.exposed_ports, " ")});
  if (!config.volumes.empty()) rows.push_back({"Volumes", json::dump(config.volumes)});
  if (!config.stop_signal.empty()) rows.push_back({"Stop signal", config.stop_signal});
  for (const auto& [name, value] : config.env) rows.push_back({"Env", concat(name, "=", value)});
  for (const auto& [name, value] : config.labels) {
    rows.push_back({"Label", concat(name, "=", value)});
  }
  for (const LayerInfo& layer : image.layers) rows.push_back({"Layer", layer_text(layer)});
  return rows;
}

}  // namespace

Result<int> print_new_image(const ImageInfo& image, bool json) {
  return json ? print_line(json::dump(image)) : print_table({{image.name, image.digest}});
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
  DSEC_ASSIGN(const std::string name, find_image(client, options.name));
  DSEC_ASSIGN(const ImageInfo image, block_on(client.images().inspect(me, name)));
  return options.json ? print_line(json::dump(image)) : print_table(details_of(image));
}

Result<int> run_image_rm(const ImageRmOptions& options) {
  DSEC_ASSIGN(Client client, connect());
  int code = 0;
  for (const std::string& name : options.names) {
    if (const Result<> removed = block_on(client.images().remove(me, name))) {
      DSEC_TRY(print_line(escaped(name)));
    } else {
      report_error(removed.error().message);
      code = exit_failed;
    }
  }
  return code;
}

Result<int> run_image_tag(const ImageTagOptions& options) {
  TagRequest request = {
      .source = options.source, .name = options.name, .source_project = options.source_project};
  DSEC_ASSIGN(Client client, connect());
  if (!options.source_project) {
    DSEC_ASSIGN(request.source, find_image(client, options.source));
  }
  DSEC_ASSIGN(const ImageInfo image, block_on(client.images().tag(me, request)));
  return print_new_image(image, options.json);
}

Result<int> run_image_gc(const ImageGcOptions& options) {
  GcRequest request = {.dry_run = options.dry_run, .forget_nodes = options.forget_nodes};
  if (options.build_cache) request.build_cache_age = 0;
  DSEC_ASSIGN(Client client, connect());
  StatusLine status("looking for layers that nothing uses");
  DSEC_ASSIGN(const GcReport found, block_on(client.images().collect_garbage(me, request)));
  status.end();
  if (options.json) return print_line(json::dump(found));
  std::vector<Row> rows = {
      {found.dry_run ? "Would remove" : "Removed", count_text(found.layers_removed, "layer"),
       size_text(found.bytes_freed)},
      {found.dry_run ? "Would keep" : "Kept", count_text(found.layers_kept, "layer"),
       size_text(found.bytes_kept)}};
  DSEC_TRY(print_table(std::move(rows)));
  if (found.holding_nodes.empty()) return 0;
  return print_line(escaped("Layers with no name are still in use on these nodes: " +
                            join(found.holding_nodes, " ")));
}

}  // namespace dsec::cli
