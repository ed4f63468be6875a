#pragma once

#include "layers/disk/qcow2.h"
#include "layers/source/input.h"

namespace dsec::layers::qcow2 {

// Looks into a file that a user has brought. Blocking.
class Reader {
 public:
  static Result<Reader> open(Extent file);

  // QEMU reads what is missing as zeros, so a download that broke off would pass for a disk.
  // Damage would stop a machine for good, at its first read of it.
  Result<> check_is_whole(const OnRead& on_read) const;

  // 512 bytes of the disk.
  Result<std::string> sector(uint64_t number) const;

 private:
  // Where a cluster is in the file. With no size it is zeros.
  struct Place {
    uint64_t offset = 0;
    uint64_t size = 0;
    bool is_compressed = false;
  };

  Reader(Extent file, Header header) : file_(std::move(file)), header_(header) {}

  uint64_t cluster_bytes() const { return uint64_t{1} << header_.cluster_bits; }
  size_t entry_bytes() const { return header_.has_subclusters ? 16 : 8; }
  Result<std::string> bytes_at(uint64_t offset, uint64_t size) const;
  Place place_of(std::string_view entry) const;
  Result<std::string> contents_of(const Place& place) const;
  Result<std::string> unpack(std::string packed) const;

  Extent file_;
  Header header_;
};

}  // namespace dsec::layers::qcow2
