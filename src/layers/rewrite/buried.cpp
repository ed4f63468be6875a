#include "layers/rewrite/buried.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "base/units.h"
#include "layers/digest.h"
#include "layers/erofs/decode.h"
#include "layers/erofs/oci_names.h"
#include "layers/rewrite/contents.h"
#include "layers/rewrite/merge.h"

namespace dsec::layers {
namespace {

using erofs::Inode;

constexpr uint64_t most_memory_for_entries = GiB;

bool may_be_a_copy(const BuriedFiles::Entry& entry) {
  return entry.is_loss && entry.cover != nullptr && S_ISREG(entry.cover->attributes.mode) &&
         entry.cover->attributes.size == entry.inode->attributes.size;
}

Result<std::string> digest_of_file(const LayerBytes& layer, const Inode& file) {
  Hasher hasher;
  uint64_t end = 0;
  DSEC_TRY(read_contents(layer, file, [&](uint64_t offset, std::string_view bytes) {
    if (offset != end) hasher.add(concat("\nhole to ", offset, "\n"));
    hasher.add(bytes);
    end = offset + bytes.size();
    return Result<>();
  }));
  return hasher.finish();
}

}  // namespace

Result<> BuriedFiles::add_layer(LayerBytes layer, bool is_mounted) {
  erofs::Tree& tree = trees_.emplace_back();
  DSEC_TRY(erofs::decode_metadata(layer.metadata, layer.data_size, tree));
  std::vector<Source>& roots = is_mounted ? root_.shown : root_.buried;
  roots.insert(roots.begin(), {.layer = layers_.size(), .inode = &tree.root()});
  layers_.push_back(std::move(layer));
  return {};
}

// As overlayfs does it: directories merge down to the first thing that is not a plain directory.
BuriedFiles::Place BuriedFiles::look_up(const Place& parent, const std::string& name) {
  Place place = {.path = concat(parent.path, "/", name), .hidden_by_top = parent.hidden_by_top};
  Source cover;
  auto bury = [&](Source source, bool ends_merge) {
    if (source.inode->is_directory()) place.buried.push_back(source);
    entries_.push_back({.layer = source.layer,
                        .path = place.path,
                        .inode = source.inode,
                        .cover_layer = cover.layer,
                        .cover = cover.inode,
                        .hidden_by_top = place.hidden_by_top,
                        .ends_merge = ends_merge});
  };
  bool is_hidden = false;
  for (const auto& [layer, directory] : parent.shown) {
    const Source child = {.layer = layer, .inode = directory->child(name)};
    if (child.inode == nullptr && !directory->whiteouts.contains(name)) continue;
    if (is_hidden) {
      if (child.inode != nullptr) bury(child, false);
      continue;
    }
    const bool is_directory = child.inode != nullptr && child.inode->is_directory();
    if (is_directory) place.shown.push_back(child);
    if (cover.inode == nullptr) {
      cover = child;
    } else if (child.inode != nullptr && !is_directory) {
      bury(child, true);
    }
    is_hidden = !is_directory || child.inode->opaque;
    if (is_hidden && layer + 1 == layers_.size()) place.hidden_by_top = true;
  }
  for (const auto& [layer, directory] : parent.buried) {
    if (const Inode* child = directory->child(name)) bury({.layer = layer, .inode = child}, false);
  }
  return place;
}

Result<> BuriedFiles::find(const Matters& matters, const std::function<Result<>()>& may_go_on) {
  uint64_t memory = 0;
  for (std::vector<Place> ahead = {root_}; !ahead.empty();) {
    DSEC_TRY(may_go_on());
    const Place parent = std::move(ahead.back());
    ahead.pop_back();
    std::set<std::string> names;
    for (const auto* sources : {&parent.shown, &parent.buried}) {
      for (const Source& source : *sources) {
        for (const auto& [name, child] : source.inode->children) names.insert(name);
      }
    }
    for (const std::string& name : names) {
      const size_t before = entries_.size();
      Place place = look_up(parent, name);
      const bool may_hide = place.shown.size() > 1 || !place.buried.empty();
      memory +=
          (entries_.size() - before + (may_hide ? 1 : 0)) * (sizeof(Entry) + place.path.size());
      if (memory > most_memory_for_entries) {
        return invalid_request("the paths that its layers have in common take over 1 GiB");
      }
      if (may_hide) ahead.push_back(std::move(place));
    }
  }
  for (Entry& entry : entries_) {
    const erofs::Attributes& file = entry.inode->attributes;
    entry.is_loss = S_ISREG(file.mode) && file.size > 0 && matters(entry.path);
  }
  return acquit_copies(may_go_on);
}

// A chown or a chmod copies a file into the higher layer as it is.
Result<> BuriedFiles::acquit_copies(const std::function<Result<>()>& may_go_on) {
  std::map<std::pair<size_t, uint64_t>, const Inode*> in_data_order;
  for (const Entry& entry : entries_) {
    if (!may_be_a_copy(entry)) continue;
    in_data_order[{entry.layer, place_in_data(*entry.inode)}] = entry.inode;
    in_data_order[{entry.cover_layer, place_in_data(*entry.cover)}] = entry.cover;
  }
  std::unordered_map<const Inode*, std::string> digests;
  for (const auto& [place, file] : in_data_order) {
    DSEC_TRY(may_go_on());
    DSEC_ASSIGN(digests[file], digest_of_file(layers_[place.first], *file));
  }
  for (Entry& entry : entries_) {
    if (!may_be_a_copy(entry)) continue;
    const std::string& digest = digests[entry.inode];
    entry.is_loss = digest.empty() || digest != digests[entry.cover];
  }
  return {};
}

Result<> BuriedFiles::copy_without(size_t layer, const std::vector<const Entry*>& dropped,
                                   erofs::Tree& tree, erofs::DataSink& data) const {
  std::set<std::string_view> paths;
  for (const Entry* entry : dropped) paths.insert(entry->path);
  const LeaveOut leave_out = [&](std::string_view path) { return paths.contains(path); };
  DSEC_TRY(merge_layers(std::span(layers_).subspan(layer, 1), leave_out, tree, data));
  for (const Entry* entry : dropped) {
    if (!entry->ends_merge) continue;
    std::string whiteout = entry->path;
    whiteout.insert(whiteout.rfind('/') + 1, erofs::whiteout_prefix);
    DSEC_TRY(tree.add(whiteout, {.mode = S_IFREG}));
  }
  return {};
}

}  // namespace dsec::layers
