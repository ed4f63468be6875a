#pragma once

#include "leaks/sweeper/files.h"
#include "leaks/sweeper/git/encoding.h"

namespace dsec::leaks::git {

// The numbers are those of a pack.
enum class Type : uint8_t { commit = 1, tree = 2, blob = 3, tag = 4, delta = 6, named_delta = 7 };

// A pack and its index.
class Pack {
 public:
  struct Entry {
    Type type = Type::blob;  // a named delta is given as a plain one
    uint64_t size = 0;       // inflated
    uint64_t base_offset = 0;
    uint64_t data_offset = 0;
  };

  // `stem` is the path without ".pack".
  static Result<Pack> open(std::string stem, size_t id_size);

  const std::string& stem() const { return stem_; }
  size_t count() const { return count_; }
  Id id_at(size_t index) const;
  uint64_t offset_at(size_t index) const;
  std::optional<uint64_t> offset_of(const Id& id) const;

  Result<Entry> entry_at(uint64_t offset) const;
  Result<std::string> inflate(const Entry& entry) const;
  // Without the checksum at the end.
  std::string_view bytes() const;

 private:
  Failure damaged() const;
  uint64_t number_in_index(uint64_t offset, size_t size) const;

  std::string stem_;
  size_t id_size_ = 0;
  size_t count_ = 0;
  Mapping index_;
  Mapping data_;
};

Result<std::string> apply_delta(std::string_view base, std::string_view delta);

}  // namespace dsec::leaks::git
