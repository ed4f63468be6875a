#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::meta {

struct Entry {
  std::string key;
  std::string value;
};

struct Edit {
  std::string key;
  std::optional<std::string> value;  // none erases the key
};

// Ordered keys and their values. Safe from any thread, and blocking. A write that has returned
// survives `kill -9`, and reaches the disk within a second.
class Store {
 public:
  virtual ~Store() = default;

  virtual Result<> put(std::string_view key, std::string_view value) = 0;
  // Succeeds if the key is absent.
  virtual Result<> erase(std::string_view key) = 0;
  // A few edits, in order, for the cost of one where the store can. A failure or a crash may
  // leave the first of them made.
  virtual Result<> apply(std::span<const Edit> edits);
  virtual Result<std::optional<std::string>> get(std::string_view key) = 0;
  virtual Result<std::vector<Entry>> scan(std::string_view prefix) = 0;

  // Runs `work` while no other does, in any process that shares the store. It must not nest.
  virtual Result<> exclusively(const std::function<Result<>()>& work) = 0;
};

// Makes the database if needed. Refuses one written in a newer format.
Result<std::unique_ptr<Store>> open_sqlite(const std::string& path);

}  // namespace dsec::meta
