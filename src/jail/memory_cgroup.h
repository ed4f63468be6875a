#pragma once

#include <functional>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::jail {

// The memory of one cell, in either version of cgroups.
class MemoryCgroup {
 public:
  MemoryCgroup(Fd dir, bool is_v2) : dir_(std::move(dir)), is_v2_(is_v2) {}

  Result<> set_limit(uint64_t bytes) const;

  // Otherwise a sandbox at its limit would crawl through swap instead of failing. What is in swap
  // already stays there until it is used.
  Result<> forbid_swap() const;

  Result<uint64_t> used_bytes() const;
  uint64_t swapped_bytes() const;
  // Page cache that the kernel can drop, its descendants' included.
  uint64_t cache_bytes() const;

  // The tightest of its own limit and those above it, and the least that is left beneath any.
  struct Allowance {
    uint64_t total_bytes;
    uint64_t available_bytes;
  };
  Allowance narrow(Allowance host) const;

  // Writes out or drops all that the kernel can, for as long as it `is_wanted`, which is asked 20
  // times a second. Fails with ENOENT on a kernel that cannot.
  Result<> reclaim(const std::function<bool()>& is_wanted) const;

 private:
  Result<uint64_t> read_number(const std::string& file) const;
  uint64_t statistic(std::string_view key) const;
  Result<> allow_swap() const;

  Fd dir_;
  bool is_v2_;
};

}  // namespace dsec::jail
