#pragma once

#include <map>
#include <mutex>
#include <string>

#include "layers/cache/cache.h"
#include "layers/gc/claims.h"
#include "layers/import/compose.h"
#include "layers/pinned_image.h"
#include "meta/store.h"

namespace dsec::layers {

// The images that sandboxes use. Each has a claim, and a record by which the next server finds it
// when it has no name any more. Safe from any thread.
class Pins {
 public:
  Pins(Cache& cache, Claims& claims, meta::Store& metadata)
      : cache_(&cache), claims_(&claims), metadata_(&metadata) {}

  // Never blocks. Gives the pin if there is one, and else claims the image for `open`.
  struct Reserved {
    Pin pin;
    std::string key;
    std::shared_ptr<const Empty> token;
  };
  Reserved reserve(const RecordPtr& record, Role role);

  // Hold the reservation until these return. The first fetches the layers' metadata if need be, and
  // the second fails at once then.
  Result<Pin> open(const std::string& key, Role role);
  Result<Pin> open_cached(const std::string& key, Role role);

  // `named` is the image with that digest, if a name has it.
  Pin adopt(const std::string& project, const std::string& digest, Role role,
            const RecordPtr& named);
  // Forgets the records that nobody has adopted.
  Result<> finish_adoption();

  // Lets go of what no sandbox has used for that long.
  void drop_idle(double seconds);

 private:
  struct Entry {
    RecordPtr record;
    Claim claim;
    Pin pin;
    Pin adopted;  // whose layers were not checked, so it is for no new sandbox
    Clock::time_point used_at;
    std::shared_ptr<const Empty> token = std::make_shared<const Empty>();  // counts reservations
  };

  Result<Pin> open(const std::string& key, Role role, Deadline deadline);
  Result<> save(const std::string& key, const Entry& entry);

  Cache* cache_;
  Claims* claims_;
  meta::Store* metadata_;
  std::mutex saving_;  // orders the writes of the records; taken before `mutex_`
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace dsec::layers
