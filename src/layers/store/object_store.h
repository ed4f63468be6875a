#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace dsec::layers {

// Immutable objects under keys of the form "FOLDER/NAME", shared by any number of nodes.
// Blocking, and safe from any thread.
class ObjectStore {
 public:
  // What to do if the key is taken. `replace` is for an object that is known to be damaged.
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

    virtual uint64_t size() const = 0;
    // Short only where the object ends.
    virtual Result<std::string> read(uint64_t offset, size_t count) const = 0;
  };

  virtual ~ObjectStore() = default;

  virtual Result<std::unique_ptr<Draft>> draft() = 0;
  // Null if there is no such object.
  virtual Result<std::unique_ptr<Object>> open(const std::string& key) = 0;
};

// A store in a directory, which may be on a network file system. `writer` names this node for good
// and no other: the drafts that it left when it was last killed are removed.
Result<std::unique_ptr<ObjectStore>> open_directory_store(const std::string& path,
                                                          const std::string& writer);

}  // namespace dsec::layers
