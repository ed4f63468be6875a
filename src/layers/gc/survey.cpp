#include "layers/gc/survey.h"

#include <algorithm>

#include "base/text.h"
#include "layers/digest.h"
#include "layers/gc/records.h"
#include "layers/in_parallel.h"

namespace dsec::layers {

Result<> Survey::extend() {
  // In this order, since an import writes its name before it gives up its claim.
  DSEC_TRY(add_claims());
  DSEC_TRY(add_names());
  return add_objects();
}

Result<> Survey::extend_claims() {
  DSEC_TRY(add_claims());
  return add_objects();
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

// Listed last, so that every layer that was found in use is there. A manifest that has been
// published again may have other objects.
Result<> Survey::add_objects() {
  DSEC_ASSIGN(auto unread, store_->objects().list("layers"));
  std::erase_if(unread, [&](const ObjectStore::Listed& entry) {
    const std::string digest = concat(digest_prefix, entry.name);
    if (!used_.contains(digest)) return true;
    const auto read = versions_read_.find(digest);
    return read != versions_read_.end() && !entry.version.empty() && read->second == entry.version;
  });
  std::mutex mutex;
  return in_parallel(unread.size(), [&](size_t index) -> Result<> {
    const std::string digest = concat(digest_prefix, unread[index].name);
    auto found = store_->find(digest);
    if (!found) return with_context(std::move(found.error()), "layer " + digest);
    const std::optional<LayerManifest>& manifest = *found;
    if (!manifest) return {};
    const std::lock_guard lock(mutex);
    used_.insert({manifest->metadata.object, manifest->data.object});
    versions_read_[digest] = unread[index].version;
    return {};
  });
}

}  // namespace dsec::layers
