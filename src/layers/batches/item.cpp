#include "layers/batches/item.h"

#include <unordered_map>

#include "base/text.h"
#include "layers/names/image_name.h"
#include "layers/registry/reference.h"

namespace dsec::layers {
namespace {

std::string registry_of(std::string_view source) {
  if (!source.starts_with(registry_scheme)) return "";
  const auto reference = registry::parse_reference(source.substr(registry_scheme.size()));
  return reference ? reference->registry : "";
}

}  // namespace

ImportReport Item::blank_report() const {
  return {.index = index, .source = request.source, .name = name};
}

std::deque<Item> unfinished_items(const SavedBatch& batch, Importer& importer) {
  struct First {
    size_t index = 0;
    Item* item = nullptr;  // null if it has finished
  };
  std::deque<Item> items;
  if (batch.head.finished_at > 0) return items;
  std::vector<bool> finished(batch.images.size());
  for (const Outcome& outcome : batch.outcomes) {
    finished[static_cast<size_t>(outcome.report.index)] = true;
  }
  std::unordered_map<std::string, First> first_with_name;
  for (size_t index = 0; index < batch.images.size(); ++index) {
    Item item = {.index = static_cast<int64_t>(index), .request = batch.images[index]};
    Result<std::string> name = importer.name_for(item.request);
    if (!name) {
      item.name = item.request.name;
      item.refusal = std::move(name.error());
      if (!finished[index]) items.push_back(std::move(item));
      continue;
    }
    item.name = std::move(*name);
    item.host = registry_of(item.request.source);
    First& first = first_with_name.try_emplace(item.name, First{.index = index}).first->second;
    if (finished[index]) continue;
    const ImportRequest& earlier = batch.images[first.index];
    if (earlier.source != item.request.source || earlier.path != item.request.path) {
      item.refusal = invalid_request(concat("the batch already gives the name ", quote(item.name),
                                            " to ", quote(earlier.source)))
                         .error();
    } else if (first.item != nullptr) {
      first.item->repeats.push_back(item.index);
      continue;
    }
    items.push_back(std::move(item));
    if (first.index == index) first.item = &items.back();
  }
  return items;
}

ImportReport repeat_of(ImportReport first, int64_t index) {
  first.index = index;
  if (first.status != ImportStatus::failed) first.status = ImportStatus::skipped;
  first.download_size = 0;
  first.stored_size = 0;
  return first;
}

}  // namespace dsec::layers
