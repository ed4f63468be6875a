#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "layers/names/name_table.h"
#include "layers/store/object_store.h"
#include "meta/store.h"

namespace dsec::layers {

// For how long a create believes a name without asking the store again.
inline constexpr double name_fresh_seconds = 1;

// The images' names. They lie in the store, where the last writer wins. The node keeps a copy of
// those that it has seen, so that they work while the store is down. Safe from any thread.
// A `reference` is a full name or an image's digest.
class Names {
 public:
  // With `waits_out`, a change of a name returns only once other nodes have stopped believing it.
  Names(ObjectStore& store, meta::Store& metadata, bool waits_out = false)
      : store_(&store), metadata_(&metadata), waits_out_(waits_out) {}

  // Call first. Needs no store.
  Result<> load();

  // From the copy, so it never blocks. `fresh` says that the store need not be asked.
  struct Known {
    RecordPtr record;  // null if there is none
    bool fresh = false;
  };
  Known known(const std::string& project, const std::string& reference) const;

  // The rest ask the store. This gives null if there is no such image.
  Result<RecordPtr> look_up(const std::string& project, const std::string& reference);
  // Takes the name from any image that had it.
  Result<> put(const ImageRecord& record);
  // A digest stands for all the names that have it. False if there was none.
  Result<bool> erase(const std::string& project, const std::string& reference);

  // Brings the whole copy up to date, as far as it can. Callers that come together share the work.
  Result<> refresh_all();
  // Unless that was done lately, for the time that it took.
  Result<> refresh_all_if_stale();

  // When the store last answered a question about a name.
  Clock::time_point answered_at() const { return answered_at_; }

  // Moves names from before names were shared into the store. One stays this node's own if it is
  // another image's there, or if its layers are not there.
  Result<> share_local_names();
  size_t local_count() const { return local_count_; }
  static Result<bool> has_local_names(meta::Store& metadata);
  // The images that those names have in the store.
  Result<std::vector<RecordPtr>> hidden_by_local_names();

  NameTable& table() { return table_; }

 private:
  std::vector<std::string> ids_for(const std::string& project, const std::string& reference) const;
  bool must_wait_out(std::string_view name) const;
  Result<> scan();
  Result<RecordPtr> refresh(const std::string& id, const std::string& listed_version);
  Result<> share(const std::string& id);

  // These need the name's lock.
  Result<RecordPtr> ask_store(const std::string& id, const std::string& listed_version);
  Result<> remember(const std::string& id, const RecordPtr& record, const std::string& version,
                    Clock::time_point asked_at);
  Result<> forget(const std::string& id);
  Result<> drop_local(const ImageRecord& record);

  // Held across a request, so that an old answer never overwrites a newer write.
  std::mutex& lock_of(const std::string& id);

  ObjectStore* store_;
  meta::Store* metadata_;
  bool waits_out_;
  NameTable table_;
  std::array<std::mutex, 256> locks_;
  std::atomic<size_t> local_count_ = 0;
  std::atomic<Clock::time_point> answered_at_ = Clock::time_point::min();

  std::mutex scanning_;
  Clock::time_point scan_began_ = Clock::time_point::min();
  Result<> scan_outcome_;
  std::atomic<Deadline> scan_stale_at_ = Deadline::min();
};

// The name in full, or the digest as it is.
Result<std::string> full_reference(const std::string& reference);

Failure no_such_image(const std::string& reference);

}  // namespace dsec::layers
