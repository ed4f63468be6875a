#include "layers/batches/item.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/text.h"

namespace dsec::layers {
namespace {

// Such a source is refused, but its report gets printed and kept.
std::string without_password(std::string source) {
  const size_t scheme = source.find("://");
  const size_t at = source.rfind('@', source.rfind('/'));
  if (scheme == std::string::npos || at == std::string::npos || at < scheme) return source;
  const size_t start = scheme + std::string_view("://").size();
  return source.replace(start, at - start, "***");
}

}  // namespace

ImportReport Item::blank_report() const {
  return {.index = index,
          .source = refusal ? without_password(request.source) : request.source,
          .name = name};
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

std::optional<double> postponement(const Error& error, int postponements_so_far) {
  // These add up to over six hours, after which Docker Hub's limit has been lifted.
  constexpr int most_when_limited = 36;
  constexpr double longest = 900;
  const int most = error.code == ErrorCode::overloaded ? most_when_limited : 1;
  if (!error.retryable || postponements_so_far >= most) return std::nullopt;
  return std::min(std::ldexp(1.0, postponements_so_far), longest);
}

}  // namespace dsec::layers
