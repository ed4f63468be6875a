#include "layers/store/copy.h"

#include "base/text.h"
#include "base/units.h"
#include "json/json.h"
#include "layers/image_record.h"
#include "layers/in_parallel.h"

namespace dsec::layers {
namespace {

constexpr size_t copied_at_once = 8 * MiB;

Result<> copy_object(ObjectStore& from, ObjectStore& to, const std::string& key, uint64_t size) {
  DSEC_ASSIGN(const std::optional<uint64_t> present, to.size_of(key));
  if (present) return {};
  DSEC_ASSIGN(const auto source, from.open(key));
  DSEC_ASSIGN(const auto draft, to.draft());
  for (uint64_t offset = 0; offset < size;) {
    DSEC_ASSIGN(const std::string piece, source ? source->read(offset, copied_at_once) : "");
    if (piece.empty()) return platform_fault(concat(quote(key), " went while it was copied"));
    DSEC_TRY(draft->append(piece));
    offset += piece.size();
  }
  return draft->publish(key, ObjectStore::IfPresent::keep);
}

Result<> check_names_agree(ObjectStore& from, ObjectStore& to, const std::string& key) {
  DSEC_ASSIGN(const std::optional<std::string> theirs, to.get(key));
  if (!theirs) return {};
  DSEC_ASSIGN(const std::optional<std::string> ours, from.get(key));
  DSEC_ASSIGN(const auto here, json::parse<ImageRecord>(ours.value_or(""), json::Unknown::ignore));
  DSEC_ASSIGN(const auto there, json::parse<ImageRecord>(*theirs, json::Unknown::ignore));
  if (here.info.digest == there.info.digest) return {};
  return invalid_request(concat("in the other store, ", quote(here.info.name), " of the project ",
                                quote(here.project), " is another image; rename or remove one"));
}

}  // namespace

Result<size_t> copy_images(ObjectStore& from, ObjectStore& to) {
  DSEC_ASSIGN(const std::vector<ObjectStore::Listed> names, from.list("names"));
  DSEC_TRY(in_parallel(names.size(), [&](size_t index) {
    return check_names_agree(from, to, "names/" + names[index].name);
  }));
  for (const std::string folder : {"objects", "layers", "index", "profiles", "names"}) {
    DSEC_ASSIGN(const std::vector<ObjectStore::Listed> listed, from.list(folder));
    DSEC_TRY(in_parallel(listed.size(), [&](size_t index) {
      return copy_object(from, to, concat(folder, "/", listed[index].name), listed[index].size);
    }));
  }
  return names.size();
}

}  // namespace dsec::layers
