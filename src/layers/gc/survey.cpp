#include "layers/gc/survey.h"

#include <algorithm>

#include "base/text.h"
#include "layers/gc/records.h"
#include "layers/in_parallel.h"

namespace dsec::layers {

Result<> Survey::extend(const std::set<std::string>& layers) {
  // In this order, since an import writes its name before it gives up its claim.
  DSEC_TRY(add_claims());
  DSEC_TRY(add_names());
  return add_objects(layers);
}

std::vector<std::string> Survey::holders(const std::set<std::string>& layers) const {
  std::vector<std::string> nodes;
  for (const auto& [node, digests] : claimed_by_) {
    auto is_held = [&](const std::string& one) {
      return layers.contains(one) && !named_.contains(one);
    };
    if (std::ranges::any_of(digests, is_held)) nodes.push_back(node);
  }
  return nodes;
}

Result<> Survey::add_claims() {
  claimed_by_[node_].merge(claims_->digests());
  DSEC_ASSIGN(auto entries, store_->objects().list(claims_folder));
  std::erase_if(entries, [&](const ObjectStore::Listed& entry) {
    return ignored_nodes.contains(node_of_entry(entry.name));
  });
  std::mutex mutex;
  DSEC_TRY(in_parallel(entries.size(), [&](size_t index) -> Result<> {
    const std::string& name = entries[index].name;
    DSEC_ASSIGN(const DigestList claim,
                read_digest_list(store_->objects(), concat(claims_folder, "/", name)));
    const std::lock_guard lock(mutex);
    claimed_by_[node_of_entry(name)].insert(claim.digests.begin(), claim.digests.end());
    return {};
  }));
  for (const auto& [node, digests] : claimed_by_) used_.insert(digests.begin(), digests.end());
  return {};
}

Result<> Survey::add_names() {
  DSEC_TRY(names_->refresh_all());
  for (const auto& [id, entry] : names_->table().entries()) {
    if (ignored_names.contains(id)) continue;
    named_.insert(entry.record->info.digest);
    for (std::string& layer : layers_of(*entry.record)) named_.insert(std::move(layer));
  }
  DSEC_ASSIGN(const std::vector<RecordPtr> hidden, names_->hidden_by_local_names());
  for (const RecordPtr& record : hidden) {
    for (std::string& layer : layers_of(*record)) named_.insert(std::move(layer));
  }
  used_.insert(named_.begin(), named_.end());
  return {};
}

Result<> Survey::add_objects(const std::set<std::string>& layers) {
  std::vector<std::string> unread;
  for (const std::string& digest : used_) {
    const bool is_layer = layers.contains(digest);
    if (is_layer && manifests_read_.insert(digest).second) unread.push_back(digest);
  }
  std::mutex mutex;
  return in_parallel(unread.size(), [&](size_t index) -> Result<> {
    auto found = store_->find(unread[index]);
    if (!found) return with_context(std::move(found.error()), "layer " + unread[index]);
    const std::optional<LayerManifest>& manifest = *found;
    if (!manifest) return {};
    const std::lock_guard lock(mutex);
    used_.insert({manifest->metadata.object, manifest->data.object});
    return {};
  });
}

}  // namespace dsec::layers
