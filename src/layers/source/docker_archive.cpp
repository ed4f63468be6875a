#include "layers/source/docker_archive.h"

#include <algorithm>
#include <optional>

#include "layers/source/image_config.h"

namespace dsec::layers {
namespace {

constexpr std::string_view manifest_path = "manifest.json";

struct SavedImage {
  std::string config;
  std::optional<std::vector<std::string>> tags;
  std::optional<std::vector<std::string>> layers;

  static void fields(auto& self, auto&& visit) {
    visit("Config", self.config);
    visit("RepoTags", self.tags);
    visit("Layers", self.layers);
  }
};

using SavedImages = std::vector<SavedImage>;

// The digest in a name such as "blobs/sha256/HEX", "HEX.json" or "sha256:HEX", or else nothing.
std::string digest_in(std::string_view path) {
  std::string_view name = path.substr(path.find_last_of("/:") + 1);
  if (name.ends_with(".json")) name = name.substr(0, name.rfind('.'));
  const std::string digest = concat(digest_prefix, name);
  return is_digest(digest) ? digest : "";
}

Result<SavedImage> choose_by_tag(const SavedImages& images, std::string_view tag) {
  SavedImages chosen;
  std::vector<std::string> all_tags;
  for (const SavedImage& image : images) {
    const auto tags = image.tags.value_or(std::vector<std::string>());
    all_tags.insert(all_tags.end(), tags.begin(), tags.end());
    auto is_wanted = [&](const std::string& name) { return is_tagged(name, tag); };
    if (tag.empty() || std::ranges::any_of(tags, is_wanted)) chosen.push_back(image);
  }
  if (chosen.size() != 1) return no_single_image(tag, all_tags);
  return chosen.front();
}

}  // namespace

bool is_docker_archive(const Bundle& bundle) {
  const auto images = bundle.read_json<SavedImages>(manifest_path);
  return images && !images->empty() && !images->front().config.empty() && images->front().layers;
}

Result<ImageSource> read_docker_archive(const Bundle& bundle, std::string_view tag) {
  if (!bundle.open(manifest_path)) {
    return invalid_request(
        "it is not the output of `docker save`: it has no manifest.json. Give a root file system, "
        "such as the output of `docker export`, without a prefix");
  }
  DSEC_ASSIGN(const auto images, bundle.read_json<SavedImages>(manifest_path));
  if (images.empty()) return invalid_request("it holds no image");
  DSEC_ASSIGN(const SavedImage image, choose_by_tag(images, tag));
  std::vector<LayerSource> layers;
  for (const std::string& path : image.layers.value_or(std::vector<std::string>())) {
    DSEC_ASSIGN(Extent tar, bundle.open(path));
    layers.push_back({.tar = std::move(tar),
                      .stored_digest = path.starts_with("blobs/") ? digest_in(path) : ""});
  }
  return configure_image(bundle, image.config, digest_in(image.config), std::move(layers));
}

}  // namespace dsec::layers
