#include "layers/image_record.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "json/json.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

// The fields that every image's digest covers. One more would change every digest.
struct DigestedConfig {
  const ImageConfig* config;

  static void fields(auto& self, auto&& visit) {
    visit("env", self.config->env);
    visit("workdir", self.config->workdir);
    visit("user", self.config->user);
    visit("entrypoint", self.config->entrypoint);
    visit("cmd", self.config->cmd);
    visit("labels", self.config->labels);
  }
};

// Imports had their digests before these fields were kept, so theirs cannot cover them.
struct LaterConfig {
  const ImageConfig* config;

  bool is_empty() const {
    return config->exposed_ports.empty() && config->volumes.empty() && config->shell.empty() &&
           config->stop_signal.empty();
  }

  static void fields(auto& self, auto&& visit) {
    visit("exposed_ports", self.config->exposed_ports);
    visit("volumes", self.config->volumes);
    visit("shell", self.config->shell);
    visit("stop_signal", self.config->stop_signal);
  }
};

std::string image_digest(const ImageRecord& record) {
  Hasher hasher;
  hasher.add(concat("dsec-image 1\n", json::dump(DigestedConfig{&record.info.config}), "\n"));
  for (const LayerInfo& layer : record.info.layers) hasher.add(layer.digest + "\n");
  if (record.part_stack) {
    hasher.add("part\n");
    for (const std::string& layer : *record.part_stack) hasher.add(layer + "\n");
  }
  const bool is_derived = !record.info.digest.empty();
  const LaterConfig later = {&record.info.config};
  if (is_derived && !later.is_empty()) hasher.add(json::dump(later) + "\n");
  return hasher.finish();
}

}  // namespace

void push_layer(Stack& stack, const std::string& layer) {
  std::erase(stack, layer);
  stack.push_back(layer);
}

void seal(ImageRecord& record) {
  ImageInfo& info = record.info;
  std::set<std::string> counted;
  info.size = 0;
  for (const LayerInfo& layer : info.layers) {
    if (counted.insert(layer.digest).second) info.size += layer.size;
  }
  info.digest = image_digest(record);
  // With more digits it would not come back the same from JSON.
  info.created_at = std::floor(unix_seconds() * 1000) / 1000;
}

std::vector<std::string> layers_of(const ImageRecord& record) {
  std::set<std::string> layers(record.stack.begin(), record.stack.end());
  if (record.part_stack) layers.insert(record.part_stack->begin(), record.part_stack->end());
  for (const LayerInfo& layer : record.info.layers) layers.insert(layer.digest);
  return {layers.begin(), layers.end()};
}

Result<> check_record(const ImageRecord& record) {
  if (record.format > ImageRecord().format) return platform_fault("a newer DSec wrote it");
  if (!is_digest(record.info.digest) || !std::ranges::all_of(layers_of(record), is_digest)) {
    return platform_fault("it is malformed");
  }
  return {};
}

}  // namespace dsec::layers
