#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/units.h"
#include "layers/image_record.h"

namespace dsec::layers {

// Stands for a project's name, here and in the store.
std::string name_id(const std::string& project, const std::string& full_name);

// What this node knows of the names, in memory. Safe from any thread, and never blocks for long.
class NameTable {
 public:
  struct Entry {
    RecordPtr record;
    std::string version;  // of the store's object; empty if unknown
    bool local = false;   // from before names were shared, and not in the store
    Clock::time_point checked_at;
  };

  std::optional<Entry> get(const std::string& id) const;
  void set(const std::string& id, Entry entry);
  void erase(const std::string& id);

  std::map<std::string, Entry> entries() const;
  // In name order, without the steps of builds.
  std::vector<ImageInfo> list(const std::string& project) const;
  // The ids of the project's names for the image with that digest.
  std::vector<std::string> ids_of_image(const std::string& project,
                                        const std::string& digest) const;
  bool has_layer(const std::string& digest) const;

  // Fills in which of the project's other images have each layer.
  void note_sharing(const std::string& project, ImageInfo& info) const;

  // The layers of the records that have been replaced or erased since the last call.
  std::vector<std::string> take_dropped_layers();

 private:
  void unindex(const std::string& id);

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::set<const ImageRecord*>> by_digest_;  // of images and of layers
  std::set<std::string> dropped_layers_;
};

}  // namespace dsec::layers
