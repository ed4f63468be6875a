#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/text.h"
#include "json/json.h"
#include "layers/source/input.h"

namespace dsec::layers {

// The files that make up a saved image, in a directory or in a tar.
class Bundle {
 public:
  virtual ~Bundle() = default;

  // `path` is relative to the bundle's root. Links are followed.
  virtual Result<Extent> open(std::string_view path) const = 0;

  // A small file, checked against `digest` unless that is empty.
  Result<std::string> read(std::string_view path, std::string_view digest) const;

  template <class Record>
  Result<Record> read_json(std::string_view path, std::string_view digest = {}) const {
    DSEC_ASSIGN(const std::string text, read(path, digest));
    Result<Record> record = json::parse<Record>(text, json::Unknown::ignore);
    if (!record) return with_context(std::move(record.error()), quote(path));
    return record;
  }
};

std::unique_ptr<Bundle> directory_bundle(std::string path);

// Reads only the headers of `tar`, which must be uncompressed.
Result<std::unique_ptr<Bundle>> tar_bundle(const Extent& tar, const OnRead& on_read);

// An error unless `actual`, the digest of `subject`, is `expected`, or that is empty.
Result<> check_digest(std::string_view subject, std::string_view actual, std::string_view expected);

}  // namespace dsec::layers
