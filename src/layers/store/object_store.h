#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::layers {

// Immutable objects under keys of the form "FOLDER/NAME", shared by any number of nodes.
// Blocking, and safe from any thread. A call retries for a few seconds at most.
class ObjectStore {
 public:
  // What to do if the key is taken. `replace` is atomic too: a reader sees the old or the new.
  enum class IfPresent : uint8_t { keep, replace };

  // An object being written. Nothing is left of one that is dropped unpublished.
  class Draft {
   public:
    virtual ~Draft() = default;

    virtual Result<> append(std::string_view bytes) = 0;
    // The object appears whole or not at all, and is durable on return.
    virtual Result<> publish(const std::string& key, IfPresent if_present) = 0;
  };

  class Object {
   public:
    virtual ~Object() = default;

    // One request. Short only where the object ends, and empty if the object has gone.
    virtual Result<std::string> read(uint64_t offset, size_t count) const = 0;
  };

  struct Listed {
    std::string name;  // without its folder
    uint64_t size = 0;
    double modified_at = 0;  // Unix seconds
    std::string version;     // changes when the object is replaced by other bytes
  };

  virtual ~ObjectStore() = default;

  virtual Result<std::unique_ptr<Draft>> draft() = 0;
  // For reading by range. If there is no such object it is null, or its reads are empty.
  virtual Result<std::unique_ptr<Object>> open(const std::string& key) = 0;

  // A small object, whole.
  virtual Result<std::optional<std::string>> get(const std::string& key) = 0;
  virtual Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) = 0;

  virtual Result<std::optional<uint64_t>> size_of(const std::string& key) = 0;
  // In no order. A folder that was never written to is empty.
  virtual Result<std::vector<Listed>> list(const std::string& folder) = 0;
  // Succeeds if it is gone.
  virtual Result<> remove(const std::string& key) = 0;

  // Removes the drafts of a writer that is gone for good.
  virtual Result<> remove_drafts_of(const std::string& writer) = 0;

  // How long after a change another host may still see what was there before.
  virtual double settle_seconds() const = 0;
};

struct StoreOptions {
  std::string location;  // a directory, or s3://BUCKET[/PREFIX]
  // Names this node for good and no other: the drafts that it left when it was last killed are
  // removed. Empty for a second process of the node, which removes none.
  std::string writer;
  std::string scratch_dir;  // local, for drafts that cannot be sent before their key is known
  // The directory was there before, so if it is missing its file system is not mounted.
  bool must_exist = false;

  static void fields(auto& self, auto&& visit) {
    visit("location", self.location);
    visit("writer", self.writer);
    visit("scratch_dir", self.scratch_dir);
    visit("must_exist", self.must_exist);
  }
};

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options);

}  // namespace dsec::layers
