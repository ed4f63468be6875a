#include "layers/store/object_store.h"

#include "base/text.h"
#include "layers/store/directory/store.h"
#include "layers/store/s3/store.h"

namespace dsec::layers {

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options) {
  const std::string_view location = options.location;
  if (location.empty()) return invalid_request("the store has no location");
  if (location.starts_with("s3://")) return s3::open_store(options);
  // Also "s3:/bucket", which is what becomes of a URL that was taken for a path.
  const std::string_view first = location.substr(0, location.find('/'));
  if (!first.ends_with(':') && !first.starts_with("s3:")) return directory::open_store(options);
  return invalid_request(concat("a store is a directory or s3://BUCKET[/PREFIX], but this one ",
                                "starts with ", quote(first.substr(0, first.find(':') + 1))));
}

}  // namespace dsec::layers
