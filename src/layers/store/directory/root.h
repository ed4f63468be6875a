#pragma once

#include <sys/stat.h>

#include <atomic>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::layers::directory {

// How often to start again on a file that other hosts keep replacing.
inline constexpr int stale_attempts = 32;

// How long a file system of this statfs type may show one host what another has changed.
double settle_seconds_of(int64_t type);

// The store's directory, reached by its path at each call: a descriptor would stay dead after the
// file system was mounted again, and would keep it from being unmounted.
class Root {
 public:
  explicit Root(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string path_to(std::string_view key) const;

  // Never blocks. Until the file system has answered, it is the longest of any.
  double settle_seconds() const { return settle_seconds_of(type_); }

  // These see past the kernel's cache of names where they can. They give nothing if `key` is
  // missing, but an error if the whole store is.
  Result<std::optional<Fd>> open(const std::string& key) const;
  Result<std::optional<struct stat>> status(const std::string& key) const;

  Result<> check_present() const;
  int64_t type() const;

 private:
  void forget_cached_name(const std::string& key) const;

  std::string path_;
  mutable std::atomic<int64_t> type_ = 0;
};

}  // namespace dsec::layers::directory
